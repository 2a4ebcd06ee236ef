"""A catch file by its address, or by a link on its publisher's page."""

import html
import re
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import urljoin, urlsplit

from fish_assets.downloads.folder import Folder
from fish_assets.downloads.http import download, with_secrets
from fish_assets.errors import UserError
from fish_assets.store.hashing import fingerprint
from fish_assets.tables.downloads import FileDownload
from fish_assets.tables.files import content_suffix
from fish_assets.tables.formats.opening import TABLE_SUFFIXES

_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def _linked(page: str, wanted: str) -> str:
    """The one link that has the text. A name that goes on, as that of another table does, is second choice."""
    links = re.findall(r"""<a\b[^>]*?href=["']([^"']+)["'][^>]*>(.*?)</a>""", page, re.DOTALL | re.IGNORECASE)
    for pattern in (re.escape(wanted) + r"(_\d+)?(?!\w)", re.escape(wanted)):
        found = {address for address, words in links if re.search(pattern, f"{address} {words}", re.IGNORECASE)}
        if len(found) == 1:
            return html.unescape(found.pop())
    raise UserError(f"the page has no single link to '{wanted}'. Open it, and set url to the file's own address.")


def _suffix(file: Path, url: str) -> str:
    name = PurePosixPath(urlsplit(url).path.lower()).name
    with file.open("rb") as stream:
        head = stream.read(1024).lstrip().lower()
    if not head.startswith((b"<", b"error {")) and head:
        if content_suffix(name) in TABLE_SUFFIXES:
            return name[name.rindex(content_suffix(name)) :]
        if zipfile.is_zipfile(file):
            return ".zip"
    raise UserError("the reply is a web page or a damaged file, and not a zip or a table. For a page, set link too.")


def fetch_file(source: FileDownload, folder: Folder) -> list[Path]:
    with folder.drafts() as drafts:
        url, file = with_secrets(source.url), drafts / "reply"
        if source.link:
            url = urljoin(download(url, file).url, _linked(file.read_text("utf-8", "replace"), source.link))
        known, request = folder.note_of("catch"), fingerprint(urlsplit(url).path)
        reply = download(url, file, known["validators"] if known and known["request"] == request else None)
        if reply.status_code == 304:
            return []
        validators = {ask: reply.headers[name] for name, ask in _VALIDATORS.items() if name in reply.headers}
        named = file.rename(drafts / f"catch{_suffix(file, url)}")
        return folder.publish("catch", [named], {"request": request, "validators": validators})
