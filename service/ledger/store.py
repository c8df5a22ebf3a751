"""The ledger's file: its schema, and how it is opened."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sortline.calibrations.errors import InputError

from ..folders import state_dir
from ..linefile.line import Line

Database = sqlite3.Connection
APPLICATION_ID = 0x536F7274
BUSY_S = 5
# Step N takes a ledger from version N to N + 1. Never edit one that was released: add another.
MIGRATIONS = (
    """
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY, lot TEXT NOT NULL, sensor TEXT NOT NULL, hour INTEGER NOT NULL,
        first_unix_ns INTEGER NOT NULL, last_unix_ns INTEGER NOT NULL,
        lowest_item INTEGER NOT NULL, highest_item INTEGER NOT NULL,
        items INTEGER NOT NULL DEFAULT 0, expired INTEGER NOT NULL DEFAULT 0,
        change TEXT NOT NULL, legend TEXT NOT NULL, histograms TEXT NOT NULL DEFAULT '{}'
    );
    CREATE INDEX spans_by_lot ON spans (lot, hour, sensor);
    CREATE TABLE counts (
        span INTEGER, lane INTEGER, status TEXT, grade TEXT, outlet TEXT, outcome TEXT, items INTEGER NOT NULL,
        PRIMARY KEY (span, lane, status, grade, outlet, outcome)
    ) WITHOUT ROWID;
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, span INTEGER NOT NULL, last_unix_ns INTEGER NOT NULL,
        lowest_item INTEGER NOT NULL, highest_item INTEGER NOT NULL, items INTEGER NOT NULL, columns BLOB NOT NULL
    );
    CREATE INDEX chunks_by_span ON chunks (span, lowest_item, highest_item);
    CREATE INDEX chunks_by_time ON chunks (last_unix_ns);
    CREATE TRIGGER chunk_expires AFTER DELETE ON chunks BEGIN
        UPDATE spans SET expired = expired + old.items WHERE id = old.span;
    END;
    CREATE TABLE spectra (
        id INTEGER PRIMARY KEY AUTOINCREMENT, lot TEXT NOT NULL, sensor TEXT NOT NULL, last_unix_ns INTEGER NOT NULL,
        items INTEGER NOT NULL, legend TEXT NOT NULL, signal TEXT, axis_unit TEXT NOT NULL, axis BLOB NOT NULL,
        columns BLOB NOT NULL, spectra BLOB NOT NULL
    );
    CREATE INDEX spectra_by_lot ON spectra (lot);
    CREATE INDEX spectra_by_time ON spectra (last_unix_ns);
    CREATE TABLE gaps (
        id INTEGER PRIMARY KEY, from_unix_ns INTEGER NOT NULL, to_unix_ns INTEGER NOT NULL, items INTEGER,
        cause TEXT NOT NULL
    );
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY, process TEXT NOT NULL, change TEXT NOT NULL, unix_ns INTEGER NOT NULL,
        source TEXT NOT NULL, what TEXT NOT NULL, rules TEXT, program TEXT, UNIQUE (change, process)
    );
    CREATE TABLE samples (
        id INTEGER PRIMARY KEY, number INTEGER UNIQUE, request TEXT NOT NULL, ticket INTEGER NOT NULL,
        unix_ns INTEGER NOT NULL, lot TEXT NOT NULL, sensor TEXT NOT NULL, lane INTEGER NOT NULL,
        item INTEGER NOT NULL, outcome TEXT NOT NULL, estimates TEXT NOT NULL,
        signal TEXT, axis_unit TEXT NOT NULL, axis BLOB NOT NULL, spectrum BLOB NOT NULL
    );
    CREATE INDEX samples_by_request ON samples (request);
    CREATE TABLE lab_values (
        number INTEGER, name TEXT COLLATE NOCASE, value TEXT NOT NULL, PRIMARY KEY (number, name)
    );
    CREATE TABLE position (
        id INTEGER PRIMARY KEY CHECK (id = 1), run INTEGER, seq INTEGER, first INTEGER, unix_ns INTEGER, closed INTEGER
    );
    """,
)


def ledger_path(line: Line) -> Path:
    return state_dir(line) / "ledger.sqlite"


def open_to_write(line: Line) -> Database:
    """Makes the ledger, or brings it up to date. Use it as a context manager for each transaction."""
    path = ledger_path(line)
    if not path.exists():  # closing any handle to it would drop this process's locks
        os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o660))  # SQLite's own mode would shut out the line's group
    database = sqlite3.connect(path, BUSY_S, isolation_level="IMMEDIATE")
    try:
        version = _version(database, path)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
            f"PRAGMA journal_size_limit = {32 << 20};"
        )
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(
                f"BEGIN IMMEDIATE; {step} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number};"
                "COMMIT;"
            )
    except BaseException:
        database.close()
        raise
    database.row_factory = sqlite3.Row
    return database


@contextmanager
def opened(line: Line, write: bool = False) -> Iterator[Database]:
    """For all but the console's writer. A line that has no ledger yet reads as an empty one."""
    path = ledger_path(line)
    try:
        with closing(open_to_write(line) if write else _open_to_read(line)) as database:
            database.row_factory = sqlite3.Row
            yield database
    except (sqlite3.Error, PermissionError) as error:
        raise InputError(f"{path}: cannot be {'written' if write else 'read'}: {error}") from error


def _open_to_read(line: Line) -> Database:
    path = ledger_path(line)
    if path.exists():
        database = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", BUSY_S, uri=True, check_same_thread=False)
        if (version := _version(database, path)) == len(MIGRATIONS):
            return database
        database.close()
        if version:
            return open_to_write(line)
    elif line.host_of("console") != line.host_of("sink"):
        raise InputError(f"{path} does not exist. The ledger is on the console's host, {line.host_of('console')}")
    empty = sqlite3.connect(":memory:", check_same_thread=False)
    empty.executescript("".join(MIGRATIONS))
    return empty


def _version(database: Database, path: Path) -> int:
    maker, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and maker != APPLICATION_ID:
        raise InputError(f"{path} is not a ledger. Move it away")
    if version > len(MIGRATIONS):
        raise InputError(f"{path} is of version {version}, from a later sortline. Upgrade, or move it away")
    return int(version)
