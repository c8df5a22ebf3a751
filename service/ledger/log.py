"""Reads the ledger's changes and gaps."""

import json
from typing import Any

from ..linefile.line import GradeKeys
from .batch import Gap
from .store import Database


def changes(database: Database, newest: int, from_unix_ns: int = 0, to_unix_ns: int = 2**62) -> list[dict[str, Any]]:
    """Oldest first. A change that several workers made comes once."""
    rows = database.execute(
        "SELECT min(unix_ns) AS unix_ns, source, what, group_concat(process, ', ') AS processes FROM changes"
        " WHERE unix_ns BETWEEN ? AND ? GROUP BY change ORDER BY 1 DESC LIMIT ?",
        (from_unix_ns, to_unix_ns, newest),
    )
    return [dict(row) for row in rows][::-1]


def gaps(database: Database, newest: int) -> list[Gap]:
    rows = database.execute(
        "SELECT from_unix_ns, to_unix_ns, items, cause FROM gaps ORDER BY id DESC LIMIT ?", [newest]
    )
    return [Gap(*row) for row in rows][::-1]


def grades_of(database: Database, rules: str) -> list[GradeKeys] | None:
    """The rules that have this fingerprint."""
    row = database.execute("SELECT program FROM changes WHERE rules = ? LIMIT 1", (rules,)).fetchone()
    return [GradeKeys.model_validate(grade) for grade in json.loads(row[0])["grades"]] if row else None


def calibration_names(database: Database) -> dict[str, str]:
    """The file that each fingerprint first came from."""
    return dict(
        database.execute(
            "SELECT json_extract(value, '$.fingerprint'), json_extract(value, '$.name')"
            " FROM changes, json_each(program, '$.calibrations') ORDER BY changes.id DESC"
        ).fetchall()
    )
