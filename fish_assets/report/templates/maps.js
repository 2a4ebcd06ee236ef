// Draws each figure of maps.py: a panel is a canvas with a pixel for each cell, under the land as SVG.
for (const holder of document.querySelectorAll(".map")) {
  const map = JSON.parse(holder.firstElementChild.textContent);
  const [rows, columns] = map.shape, [west, south, east, north] = map.edges;
  const svg = (tag, attributes, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const name in attributes) element.setAttribute(name, attributes[name]);
    element.append(...children);
    return element;
  };
  const at = (element, x, y) => (Object.assign(element.style, { left: x && `${100 * x}%`, top: y && `${100 * y}%` }), element);
  const degrees = (value, sides) => `${+Math.abs(value).toFixed(2)}°${sides[+(value > 0)]}`;
  let zoom = { times: 1, x: 0, y: 0 }, stop = map.start;

  function paint(layer, scale) {
    const canvas = make("canvas", { width: columns, height: rows }), pen = canvas.getContext("2d");
    (layer.cells ?? []).forEach((cell, place) => {
      pen.fillStyle = scale.colours[scale.cuts.filter(cut => layer.values[place] >= cut).length];
      pen.fillRect(cell % columns, rows - 1 - Math.floor(cell / columns), 1, 1);
    });
    return canvas;
  }

  function point(event, view, layer, scale) {
    const box = view.getBoundingClientRect();
    const x = zoom.x + (event.clientX - box.left) / box.width / zoom.times, y = zoom.y + (event.clientY - box.top) / box.height / zoom.times;
    const [row, column] = [rows - 1 - Math.floor(y * rows), Math.floor(x * columns)];
    const place = (layer.cells ?? []).indexOf(row * columns + column);
    const lon = (west + (column + 0.5) / columns * (east - west) + 540) % 360 - 180;
    const value = place < 0 ? "" : layer.texts?.[place] ?? `${layer.values[place].toLocaleString("en")} ${scale.title}`;
    return { x, y, text: `${degrees(south + (row + 0.5) / rows * (north - south), "SN")} ${degrees(lon, "WE")}\n${event.target.dataset.text ?? value}` };
  }

  function panel({ title, scale }, layer, heading) {
    const lines = (layer.lines ?? []).map(([d, colour, text]) => svg("path", { d, class: "line", stroke: scale.colours[colour], "data-text": text }));
    const world = make("div", { className: "world" }, paint(layer, scale),
      svg("svg", { viewBox: map.view, preserveAspectRatio: "none" }, svg("path", { d: map.land, class: "land" }), ...lines));
    for (const [symbol, cells] of Object.entries(layer.marks ?? {}))
      for (const cell of cells) world.append(at(make("i", { className: symbol }), (cell % columns + 0.5) / columns, 1 - (Math.floor(cell / columns) + 0.5) / rows));
    world.style.width = world.style.height = `${100 * zoom.times}%`;
    const view = make("div", { className: "view", ariaLabel: map.words.zoom }, at(world, -zoom.x * zoom.times, -zoom.y * zoom.times), layer.note ? make("b", {}, layer.note) : "");
    const tip = make("div", { className: "tip" });
    view.style.aspectRatio = map.ratio;
    view.onpointermove = view.onpointerdown = event => { tip.textContent = point(event, view, layer, scale).text; };
    view.onpointerleave = event => { if (event.pointerType === "mouse") tip.textContent = ""; };
    view.ondblclick = event => {
      const { x, y } = point(event, view, layer, scale), corner = middle => Math.min(Math.max(middle - 1 / 8, 0), 3 / 4);
      zoom = zoom.times > 1 ? { times: 1, x: 0, y: 0 } : { times: 4, x: corner(x), y: corner(y) };
      show();
    };
    const shares = [lon => ((lon - west) / (east - west) - zoom.x) * zoom.times, lat => ((north - lat) / (north - south) - zoom.y) * zoom.times];
    const ticks = map.ticks.flatMap((axis, side) => axis.map(([value, text]) => [shares[side](value), text])
      .filter(([share]) => share >= 0 && share <= 0.97)
      .map(([share, text]) => at(make("span", { className: side ? "lat" : "lon" }, text), side ? "" : share || 1e-6, side ? share || 1e-6 : "")));
    const frame = make("div", { className: "frame" }, view, tip, ...ticks);
    frame.style.maxWidth = `${540 * map.ratio}px`;
    return make("div", { className: "panel" }, make("b", {}, [title, heading].filter(Boolean).join(", ")), frame);
  }

  const panelsOf = ([label, layers]) => map.panels.map((one, place) => panel(one, layers[place], label));
  const scales = new Map(map.panels.map(({ scale }) => [scale.title, scale]));
  const legend = make("div", { className: "legend" },
    ...[...scales.values()].map(({ title, names, colours }) => make("div", {}, make("b", {}, title),
      ...names.map((name, place) => make("span", {}, make("u", { style: `background: ${colours[place]}` }), name)))),
    make("div", {}, ...Object.entries(map.marks).map(([symbol, name]) => make("span", {}, make("i", { className: symbol }), name))));
  const shown = make("div", { className: map.ratio > 2.2 ? "panels wide" : "panels" });
  const slider = make("input", { type: "range", max: map.frames.length - 1, ariaLabel: map.words.step }), label = make("output");
  function show() {
    shown.replaceChildren(...panelsOf(map.frames[stop]));
    label.textContent = map.frames[stop][0];
  }
  slider.value = stop;
  slider.oninput = () => { stop = +slider.value; show(); };
  show();
  const control = map.frames.length > 1 ? make("div", { className: "control" }, slider, label) : "";
  holder.append(make("div", { className: "bar" }, legend, control), shown);
  if (map.printsAll) {
    shown.classList.add("on-screen");
    holder.append(make("div", { className: "panels on-paper" }, ...map.frames.flatMap(panelsOf)));
  }
}
