"""Bring the gettext catalogues in line with the source: `python docs/make_catalogues.py [NEW_LANGUAGE]`."""

import ast
import sys
from pathlib import Path

import jinja2
from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po
from jinja2.ext import extract_from_ast

from fish_assets.words import CATALOGUES

_MARKS = ("_", "later")


def _in_python(source: str) -> list[str]:
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    marked = (call.args[0] for call in calls if isinstance(call.func, ast.Name) and call.func.id in _MARKS)
    return [str(text.value) for text in marked if isinstance(text, ast.Constant)]


def _in_template(source: str) -> list[str]:
    found = extract_from_ast(jinja2.Environment().parse(source), _MARKS, babel_style=False)
    return [text for _, _, strings in found for text in strings[:1]]


def texts() -> list[str]:
    readers = {".py": _in_python, ".html": _in_template, ".svg": _in_template}
    files = sorted(file for file in CATALOGUES.parent.rglob("*") if file.suffix in readers)
    return list(dict.fromkeys(text for file in files for text in readers[file.suffix](file.read_text("utf-8"))))


def update(file: Path) -> None:
    old = Catalog()
    if file.exists():
        with file.open("rb") as stream:
            old = read_po(stream)
    new = Catalog(file.stem, header_comment=old.header_comment, fuzzy=False)
    for text in texts():
        new.add(text, known.string if (known := old.get(text)) else "").flags.clear()
    with file.open("wb") as stream:
        stream.write(
            f'{old.header_comment}\nmsgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n\n'.encode()
        )
        write_po(stream, new, width=0, omit_header=True)


if __name__ == "__main__":
    for catalogue in {*CATALOGUES.glob("*.po"), *(CATALOGUES / f"{code}.po" for code in sys.argv[1:])}:
        update(catalogue)
