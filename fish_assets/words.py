"""The language of the pages. Each but English is one gettext catalogue in `locale/`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

CATALOGUES = Path(__file__).with_name("locale")
LANGUAGES = ("en", *sorted(file.stem for file in CATALOGUES.glob("*.po")))
language = ContextVar("language", default="en")


@cache
def _catalogue(code: str) -> dict[str, str]:
    if code == "en":
        return {}
    from babel.messages.pofile import read_po

    with (CATALOGUES / f"{code}.po").open("rb") as file:
        return {str(message.id): str(message.string) for message in read_po(file) if message.id and message.string}


@contextmanager
def speaking(code: str) -> Iterator[None]:
    token = language.set(code)
    try:
        yield
    finally:
        language.reset(token)


def _(text: str) -> str:
    """The text in the language that is being spoken. Its blanks are those of `str.format`."""
    return _catalogue(language.get()).get(text, text)


def later(text: str) -> str:
    """Marks a text for the catalogues that is translated where it is shown."""
    return text
