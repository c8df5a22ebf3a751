"""What calibrating and importing share: the checks on what was asked for, and the record of it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import get_args

from pydantic import JsonValue

from ..errors import InputError
from ..manifest import MAX_TRAITS
from ..matching import Signal
from .samples import Pool


def check_request(names: Sequence[str], units: Sequence[str], signal: Signal | None) -> None:
    if signal is not None and signal not in get_args(Signal):
        raise InputError(f"unknown signal kind {signal!r}: use one of {', '.join(get_args(Signal))}")
    if not 0 < len(names) <= MAX_TRAITS or len(set(names)) < len(names):
        raise InputError(f"name 1 to {MAX_TRAITS} targets, each once")
    if units and len(units) != len(names):
        raise InputError(f"give a unit for each of the {len(names)} targets, or for none")


def provenance(pool: Pool, seed: int) -> dict[str, JsonValue]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "sortline": version("sortline"),
        "tables": list(pool.sources),
        "group": pool.group,
        "seed": seed,
        "unusable_rows": len(pool.left_out),
        "first_unusable_rows": list(pool.left_out[:10]),
    }
