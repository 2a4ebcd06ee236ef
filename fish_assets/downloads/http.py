"""HTTP with retries and back-off. No message holds an address's password or query, where secrets travel."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import requests
import tenacity

from fish_assets.errors import UserError
from fish_assets.progress import console, track

ATTEMPTS, FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 6, 2.0, 300
TIMEOUT_SECONDS = (30, 600)
MAX_BYTES = 20 * 2**30
_PASSING = (408, 429, 500, 502, 503, 504)


class Refused(UserError):
    def __init__(self, message: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


def with_secrets(address: str) -> str:
    """The address with each $NAME taken from the environment."""
    if unset := [name for name in re.findall(r"\$\{?(\w+)", address) if name not in os.environ]:
        raise UserError(f"the address needs the environment variable {unset[0]}.")
    return os.path.expandvars(address)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    backing_off = FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
    seconds = min(max(getattr(error, "retry_after", 0), backing_off), LONGEST_WAIT_SECONDS)
    if state.attempt_number < ATTEMPTS:
        console.print(f"    {error} Trying again in {seconds:.0f} s.")
    return seconds


retrying = tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: isinstance(error, Refused) and error.status in (0, *_PASSING)),
    wait=_wait,
    stop=tenacity.stop_after_attempt(ATTEMPTS),
    reraise=True,
)


@retrying
def download(url: str, file: Path, headers: Mapping[str, str] | None = None) -> requests.Response:
    """Write the reply to `file`."""
    host = urlsplit(url).hostname
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            if not reply.ok:
                # Only ERDDAP's own message is quoted, since other error pages may repeat the address.
                said = re.match(r'\s*Error \{.*?message="(.*?)";?\s*\}', reply.text, re.DOTALL)
                wait = float(asked) if (asked := reply.headers.get("Retry-After", "")).isdecimal() else 0
                reason = f"{host} answered {reply.status_code}{f': {said[1][:300]}' if said else ''}."
                raise Refused(reason, reply.status_code, wait)
            with file.open("wb") as stream:
                for chunk in track(reply.iter_content(2**20), f"{file.name}, MiB"):
                    if stream.write(chunk) and stream.tell() > MAX_BYTES:
                        raise UserError(f"{host} sent over {MAX_BYTES >> 30} GiB for one file.")
            return reply
    except requests.RequestException as error:
        raise Refused(f"{host} could not be read ({type(error).__name__}).") from None
