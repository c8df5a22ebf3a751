"""Reads a line file, and says in the file's own terms what is wrong with it."""

import difflib
import os
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sortline.calibrations.errors import InputError
from sortline.drivers.settings import Settings

from .layout import layout_problems
from .line import GradeKeys, Grades, Line

MAX_BYTES = 1 << 20


class _Grades(Settings):
    grades: Grades


def read_line(path: str | Path) -> Line:
    """Checks all that can be checked without opening other files."""
    path = Path(path).absolute()
    document = _read_toml(path)
    if "path" in document:
        raise InputError(f"{path}: path: unknown key")
    default_name = re.sub(r"[^A-Za-z0-9]+", "-", path.stem).strip("-")
    if not (path.stem.isascii() and 0 < len(default_name) <= 32):  # or two lines could end up with one name
        default_name = f"{default_name[:23] or 'line'}-{zlib.crc32(os.fsencode(path.stem)):08x}"
    try:
        line = Line.model_validate({"name": default_name, "path": path} | document, context={"folder": path.parent})
    except ValidationError as error:
        raise refusal(path, [_explain(problem, document) for problem in error.errors()]) from None
    if problems := list(layout_problems(line)):
        raise refusal(path, problems)
    return line


def read_grades(path: Path) -> list[GradeKeys]:
    """The `[[grades]]` of a file, which may be a whole line file."""
    document = _read_toml(path)
    try:
        return _Grades.model_validate({key: document[key] for key in document.keys() & {"grades"}}).grades
    except ValidationError as error:
        raise refusal(path, [_explain(problem, document) for problem in error.errors()]) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: over {MAX_BYTES >> 20} MB, so it is not a line file")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it again with that encoding") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error


def refusal(path: Path, problems: list[str]) -> InputError:
    problems = list(dict.fromkeys(problems))[:20]
    return InputError(f"{path}: " + "\n  ".join([""] * (len(problems) > 1) + problems))


def _explain(problem: ErrorDetails, document: Any) -> str:
    place, location = "", problem["loc"]
    kind = None
    for step in location:  # pydantic's locations also name the members of unions, which the file does not have
        if isinstance(document, dict) and kind != step == document.get("kind"):
            kind = step
        elif isinstance(document, list) and isinstance(step, int):
            place, document = f"{place}[{step + 1}]", document[step]
        elif isinstance(document, dict) and step in document:
            place, document = f"{place}.{step}", document[step]
    place, context = place.lstrip("."), problem.get("ctx", {})
    match problem["type"]:
        case "missing":
            return f"{place or 'the top of the file'}: the key {location[-1]} is missing"
        case "extra_forbidden":
            return f"{place}: unknown key{_hint(str(location[-1]), location)}"
        case "union_tag_not_found":
            return f"{place}: the key kind is missing"
        case "union_tag_invalid":
            return f"{place}.kind: {context['tag']!r} is not one of {context['expected_tags']}"
        case "none_required":
            return f"{place}: this kind of sensor is not a camera"
        case "string_pattern_mismatch" if "A-Z" in context["pattern"]:
            return f"{place}: a name has up to 32 letters, digits, hyphens and underscores"
    return f"{place}: {problem['msg'].removeprefix('Value error, ')}"


def _hint(key: str, location: tuple[int | str, ...]) -> str:
    if "(range)" in location:
        return ". A range has min, which is included, and below, which is not"
    if len(location) > 1 and key in Line.model_fields:
        return ". It belongs at the top of the file, above the first table"
    near = difflib.get_close_matches(key.lower(), set(_known_keys(Settings)) - {key}, 1, cutoff=0.7)
    return "".join(f". Did you mean {known}?" for known in near)


def _known_keys(table: type[Settings]) -> Iterator[str]:
    yield from table.model_fields
    for kind in table.__subclasses__():
        yield from _known_keys(kind)
