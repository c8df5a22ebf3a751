"""The text of one cell as a number, or as missing."""

import math
import re
from collections.abc import Iterable

MISSING = frozenset(
    {
        "",
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "#na",
        "<na>",
        "nan",
        "-nan",
        "null",
        "none",
        "\\n",
        "-",
        "--",
        "\u2013",
        "\u2014",
    }
)
_PLAIN = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u2019\xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_LONGEST_NUMBER = 64


def is_missing(text: str) -> bool:
    return text.strip().lower() in MISSING


def decimal_marks(cells: Iterable[str]) -> str:
    """The decimal marks that these cells prove: "12,5" proves a comma, and "1,234" proves nothing."""
    marks = set()
    for cell in cells:
        text = cell.strip()[:_LONGEST_NUMBER]
        if _PLAIN.fullmatch(text) and not _AMBIGUOUS.fullmatch(text):
            marks |= {",", "."} & set(text)
    return "".join(sorted(marks))


def points_may_group(cells: list[str]) -> bool:
    """Whether the cells look like counts with points between thousands, as in 987 beside 1.234."""
    return any(_AMBIGUOUS.fullmatch(cell) for cell in cells) and any(
        len(cell) == 3 and cell.isdigit() for cell in cells
    )


def parse_number(cell: str, marks: str) -> float:
    """NaN if missing. `marks` are those proven nearby. A ValueError ends a sentence about the cell."""
    text = cell.strip().replace("\u2212", "-")
    if text.lower() in MISSING:
        return math.nan
    if len(text) <= _LONGEST_NUMBER:
        if (doubt := _AMBIGUOUS.fullmatch(text)) and not (marks == "," if doubt[1] == "," else marks != ","):
            whole, fraction = text.replace(doubt[1], ""), text.replace(",", ".")
            raise ValueError(f"could be {whole} or {fraction}: write {whole}, or add a decimal as in {text}0")
        if not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
            text = text.replace(grouped[1], "")
        if _PLAIN.fullmatch(text) and math.isfinite(value := float(text.replace(",", "."))):
            return value
    raise ValueError("is not a number: write a plain number, or leave the cell empty")
