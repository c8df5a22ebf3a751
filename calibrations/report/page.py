"""Fills a template, and writes the page."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..errors import InputError
from ..manifest import VERDICT_WORDS, verdict_in_words
from ..wording import STAGES, number, score

MARK = '<!doctype html>\n<meta name="generator" content="sortline">'
_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"number": number, "percent": "{:.1%}".format, "count": "{:,}".format}
_TEMPLATES.filters |= {"score": score, "upper_first": lambda text: text[:1].upper() + text[1:]}
_TEMPLATES.globals |= {"STAGES": STAGES, "WORDS": VERDICT_WORDS, "in_words": verdict_in_words}


def _natural_order(names: Sequence[str]) -> list[int]:
    """So that a class called 96 comes before one called 192."""
    keys = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()) for name in names]
    return sorted(range(len(names)), key=keys.__getitem__)


_TEMPLATES.filters["natural_order"] = _natural_order


def render(template: str, **values: Any) -> str:
    return f"{MARK}\n{_TEMPLATES.get_template(template).render(values)}"


def save(page: str, path: str | Path) -> None:
    """Replaces no file but another report."""
    refuse_to_overwrite(path := Path(path))
    try:
        path.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def refuse_to_overwrite(path: Path) -> None:
    try:
        with path.open("rb") as file:
            start = file.read(len(MARK))
    except FileNotFoundError:
        if not path.parent.is_dir():
            raise InputError(f"{path}: cannot be written: there is no such folder") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    else:
        if start != MARK.encode():
            raise InputError(f"{path}: this exists and is not a sortline report. Name another with --report")
