for (const holder of document.querySelectorAll(".figure")) {
  const { data, layout } = JSON.parse(holder.firstElementChild.textContent), fold = holder.closest("details");
  // With a viewBox, a chart shrinks to the paper's width.
  const scalable = () => holder.querySelectorAll(".main-svg").forEach(svg => svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`));
  const draw = () => Plotly.newPlot(holder, data, layout, { responsive: true, displayModeBar: false }).then(() => { scalable(); holder.on("plotly_afterplot", scalable); });
  holder.style.height = layout.height + "px";
  fold ? fold.addEventListener("toggle", draw, { once: true }) : draw();
}

// A table that is wider than the screen shows each row as a block, with each figure under its header.
function fitTables() {
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("stacked");
    if (table.offsetWidth > table.parentElement.clientWidth) table.classList.add("stacked");
    for (const cell of table.querySelectorAll("td")) cell.dataset.header = table.rows[0].cells[cell.cellIndex]?.textContent ?? "";
  }
}

// Ages are worked out when the page is opened, so a report that is no longer renewed shows it.
for (const time of document.querySelectorAll("time")) {
  const [year, month, day] = time.textContent.split("-").map(Number);
  const days = Math.max(Math.round((new Date().setHours(0, 0, 0, 0) - new Date(year, month - (day ? 1 : 0), day || 0)) / 864e5), 0);
  const [length, unit] = days > 730 ? [365.25, "year"] : days > 60 ? [30.44, "month"] : [1, days || day ? "day" : "month"];
  const age = new Intl.RelativeTimeFormat(document.documentElement.lang, { numeric: "auto" }).format(-Math.floor(days / length), unit);
  time.append(make("span", {}, ` (${age})`));
}

fitTables();
addEventListener("resize", fitTables);
for (const change of ["toggle", "rows"]) document.addEventListener(change, fitTables, true);
