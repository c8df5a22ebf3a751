"""Who may read the page, and who may change the line through it."""

import hmac
import os
import secrets
import tempfile
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from flask import Request
from werkzeug.exceptions import Forbidden, MisdirectedRequest, TooManyRequests, Unauthorized

from .address import secret_path

LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that looks like another: it is typed on a touch panel
LEAST_LETTERS = 12
MOST_WRONG_TRIES, WRONG_TRIES_S = 5, 60
CLEAR_TEXT = (
    "Changes need an encrypted connection, or the secret could be overheard. "
    "Open the page on the console's own computer, through an SSH tunnel, or through a TLS proxy"
)


class Guard:
    """`names` are those of the console or its proxy, beside localhost and plain addresses."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self._path, self._names = secret_path(folder), {name.lower() for name in names}
        self._wrong_s: deque[float] = deque(maxlen=MOST_WRONG_TRIES)
        self._lock = threading.Lock()
        with suppress(OSError):  # a full disk must not take the page away. The first change tries again
            self._secret()

    def admit_reader(self, request: Request) -> None:
        """Another site can point its own name at this computer, but cannot make its page's host an address."""
        host = _host(f"//{request.host}")
        if not (host == "localhost" or host in self._names or _is_address(host)):
            raise MisdirectedRequest("This is not one of the page's names. Add it to names under [console]")
        followed_link = request.headers.get("Sec-Fetch-Dest") == "document" and request.path == "/"
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and not followed_link:
            raise Forbidden("Another site's page may not use this one")

    def admit_operator(self, request: Request) -> None:
        origin = request.headers.get("Origin", "")
        scheme, _, place = origin.partition("://")
        if place != request.host and not (scheme == "https" and place.partition(":")[0] in self._names):
            raise Forbidden("Only the line's own page may change it")
        if not (_is_loopback(request.remote_addr or "") and (scheme == "https" or _is_loopback(_host(origin)))):
            raise Forbidden(CLEAR_TEXT)
        given = request.headers.get("Authorization", "").removeprefix("Bearer ")
        with self._lock:
            now_s = time.monotonic()
            if len(self._wrong_s) == MOST_WRONG_TRIES and (left_s := self._wrong_s[0] + WRONG_TRIES_S - now_s) > 0:
                raise TooManyRequests(f"Too many wrong secrets. Try again in {int(left_s) + 1} s")
            if not hmac.compare_digest(given.encode(), self._secret().encode()):
                self._wrong_s.append(now_s)
                raise Unauthorized("That is not the secret")

    def _secret(self) -> str:
        """Read each time, so that a new one counts at once."""
        if not self._path.exists():
            with tempfile.NamedTemporaryFile("w", dir=self._path.parent) as draft:  # its mode is 0600
                print("-".join("".join(secrets.choice(LETTERS) for _ in range(4)) for _ in range(4)), file=draft)
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, self._path)
        if self._path.stat().st_mode & 0o077:
            raise PermissionError(f"{self._path} is open to other users. Delete it, and a new secret is made")
        if len(secret := self._path.read_text("ascii", "replace").strip()) < LEAST_LETTERS:
            raise PermissionError(f"{self._path} has under {LEAST_LETTERS} letters. Delete it, and a new one is made")
        return secret


def _host(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)
