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
from fish_assets.tables.files import content_suffix, is_data
from fish_assets.tables.formats.opening import TABLE_SUFFIXES

MAX_ZIPS_TRIED = 40
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def _links(page: str, wanted: str) -> tuple[list[str], bool]:
    """The one link that has the text. Or else all that may be a zip, the likeliest first, and False."""
    links = re.findall(r"""<a\b[^>]*?href=["']([^"']+)["'][^>]*>(.*?)</a>""", page, re.DOTALL | re.IGNORECASE)
    links = [(html.unescape(address), words) for address, words in links]
    found = {address for address, words in links if _is_named(f"{address} {words}", wanted)}
    if len(found) == 1:
        return list(found), True
    zips = [(address, words.lower()) for address, words in links if re.search(r"\.zip\b|/media/\d", address)]
    ranked = sorted(zips, key=lambda link: ("month" not in link[1], "flag" in link[1]))
    found = {address for address, words in links if wanted.lower() in f"{address} {words}".lower()}
    if len(found) == 1 and found.issuperset(address for address, _ in zips):
        return list(found), True
    return list(dict.fromkeys(address for address, _ in ranked))[:MAX_ZIPS_TRIED], False


def _is_named(text: str, wanted: str) -> bool:
    """A name that goes on, other than by a date, is that of another table."""
    return bool(re.search(re.escape(wanted) + r"(_\d+)?(?!\w)", text, re.IGNORECASE))


def _holds(file: Path, wanted: str) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return any(_is_named(name, wanted) for name in archive.namelist() if is_data(name, TABLE_SUFFIXES))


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


def _requests(source: FileDownload, urls: list[str]) -> dict[str, str]:
    """A link's query may change with each visit, so it counts only where the paths do not tell links apart."""
    paths = [urlsplit(url).path for url in urls]
    telling = paths if len(set(paths)) == len(paths) else urls
    return {url: fingerprint([source.url, source.link, name]) for url, name in zip(urls, telling, strict=True)}


def fetch_file(source: FileDownload, folder: Folder) -> list[Path]:
    """Where a page's links do not name their files, the file is known by what its zip holds."""
    with folder.drafts() as drafts:
        urls, file, is_named = [with_secrets(source.url)], drafts / "reply", True
        if source.link:
            page = download(urls[0], file).url
            addresses, is_named = _links(file.read_text("utf-8", "replace"), source.link)
            urls = [urljoin(page, address) for address in addresses]
        known, requests = folder.note_of("catch") or {}, _requests(source, urls)
        for url in sorted(urls, key=lambda url: requests[url] != known.get("request")):
            is_known = known.get("request") == requests[url]
            try:
                reply = download(url, file, known["validators"] if is_known else None)
            except UserError:
                if is_named or len(urls) == 1:
                    raise
                continue  # a dead link to some other file
            if reply.status_code == 304:
                return []
            if is_named or _holds(file, source.link or ""):
                validators = {ask: reply.headers[name] for name, ask in _VALIDATORS.items() if name in reply.headers}
                note = {"request": requests[url], "validators": validators}
                return folder.publish("catch", [file.rename(drafts / f"catch{_suffix(file, url)}")], note)
    raise UserError(
        f"the page has no single link to '{source.link}', and no zip that it links to holds such a file. "
        "Open it, and set url to the file's own address."
    )
