"""A sensor's accepted references, and the file that keeps them across restarts."""

import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError

VERSION = 1


class Reference(NamedTuple):
    counts: NDArray[np.float32]  # (bands, pixels or lanes)
    taken_ns: int  # on the monotonic clock, so negative if from before this boot


class Held(NamedTuple):
    setup: str  # the sensor's state, for which alone they are valid
    dark: Reference | None = None
    white: Reference | None = None
    first_span: NDArray[np.float32] | None = None  # white less dark, when the tile was clean and the lamp new


def save(path: Path, held: Held, boot_wall_ns: int) -> None:
    """`boot_wall_ns` is the wall clock less the monotonic one."""
    arrays: dict[str, Any] = {"version": np.array(VERSION), "setup": np.array(held.setup)}
    for kind, reference in (("dark", held.dark), ("white", held.white)):
        if reference:
            arrays |= {kind: reference.counts, f"{kind}_unix_ns": np.array(reference.taken_ns + boot_wall_ns)}
    if held.first_span is not None:
        arrays["first_span"] = held.first_span
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    with draft.open("wb") as file:
        np.savez(file, **arrays)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def load(path: Path, setup: str, shape: tuple[int, int], boot_wall_ns: int) -> Held:
    """Empty if there is no file, or it is for another setup."""
    if not path.exists():
        return Held(setup)
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            if int(stored["version"]) != VERSION:
                raise ValueError(f"its format is version {stored['version']}, and this release reads {VERSION}")
            if str(stored["setup"]) != setup:
                return Held(setup)
            arrays = {
                name: stored[name].astype(np.float32) for name in ("dark", "white", "first_span") if name in stored
            }
            if any(array.shape != shape or not np.isfinite(array).all() for array in arrays.values()):
                raise ValueError("its arrays do not fit the sensor")
            dark, white = (
                Reference(arrays[kind], int(stored[f"{kind}_unix_ns"]) - boot_wall_ns) if kind in arrays else None
                for kind in ("dark", "white")
            )
            return Held(setup, dark, white, arrays.get("first_span"))
    except (OSError, EOFError, ValueError, TypeError, KeyError, zipfile.BadZipFile) as error:
        raise SetupError(f"{path} holds no readable references ({error}): delete it, and take them again") from None
