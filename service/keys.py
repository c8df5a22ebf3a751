"""CURVE keys. The line's processes share one pair, and each client has its own, to read or also to command."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import zmq
from zmq.auth.certs import create_certificates, load_certificate

from sortline.calibrations.errors import InputError

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

Role = Literal["readers", "operators"]
Audience = Literal["line", "operators", "readers"]  # each takes in those before it
_ROLES: dict[str, tuple[Role, ...]] = {"line": (), "operators": ("operators",), "readers": ("operators", "readers")}


def create_line_keys(folder: Path) -> bool:
    """False if it has them already."""
    if (folder / "line.key").exists():
        return False
    _create(folder, "line")
    return True


def create_client_keys(folder: Path, role: Role, name: str, out: Path) -> Path:
    """`out` gets all that the client needs. Returns its public key, which alone stays with the line."""
    granted = folder / role / f"{name}.key"
    for path in granted, out:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name")
    _create(out, "client")
    (out / "line.key").write_bytes((folder / "line.key").read_bytes())
    granted.parent.mkdir(exist_ok=True)
    granted.write_bytes((out / "client.key").read_bytes())
    return granted


def secure(socket: zmq.Socket[bytes], folder: Path, audience: Audience | None) -> None:
    """As a server for this audience, or with None as a client."""
    own = "client" if audience is None and (folder / "client.key_secret").exists() else "line"
    socket.curve_publickey, socket.curve_secretkey = _read(folder / f"{own}.key_secret")
    if audience is None:
        socket.curve_serverkey = _read(folder / "line.key")[0]
    else:
        socket.curve_server, socket.zap_domain = True, audience.encode()
        _authenticator().configure_curve_callback(audience, _Admission(folder, _ROLES[audience]))


def stop_admitting() -> None:
    """Call it before ZeroMQ's context ends."""
    if _authenticator.cache_info().currsize:
        _authenticator().stop()
        _authenticator.cache_clear()


@cache
def _authenticator() -> "ThreadAuthenticator":
    from zmq.auth.thread import ThreadAuthenticator

    started = ThreadAuthenticator()
    started.start()
    return started


class _Admission:
    def __init__(self, folder: Path, roles: tuple[Role, ...]) -> None:
        self._folder, self._roles = folder, roles

    def callback(self, domain: str, key: bytes) -> bool:
        """Reads the folder each time, so that adding or deleting a client's file needs no restart."""
        paths = [
            self._folder / "line.key",
            *(path for role in self._roles for path in self._folder.glob(f"{role}/*.key")),
        ]
        for path in paths:
            try:
                if _read(path)[0] == key:
                    return True
            except InputError:
                continue
        return False


def _create(folder: Path, name: str) -> None:
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        create_certificates(folder, name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
    finally:
        os.umask(mask)


def _read(path: Path) -> tuple[bytes, bytes]:
    try:
        public, secret = load_certificate(path)
        if len(public) != 40 or len(secret or b"") != 40 * (path.suffix == ".key_secret"):
            raise ValueError("it is damaged")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: no key can be read from it ({error}). `sortline keys` makes them") from error
    return public, secret or b""
