"""Keeps the ledger within its age and size, and off the last of the disk."""

import errno
import shutil
from pathlib import Path

from ..linefile.console import ConsoleKeys
from .store import Database

DAY_NS = 86_400 * 10**9
RESERVE_BYTES = 200 << 20  # of the disk, for references, changes and the system's logs
ROWS_A_STEP = 16


def expire(database: Database, keys: ConsoleKeys, now_unix_ns: int) -> bool:
    """Deletes a little, so that writing is not held up. True if there may be more."""
    with database:
        for table, days in ("spectra", keys.spectra_days), ("chunks", keys.keep_days):
            if _delete_oldest(database, table, now_unix_ns - int(days * DAY_NS), ROWS_A_STEP):
                return True
        if keys.max_gb and _pages_bytes(database)[0] > keys.max_gb * 1e9:
            return any(_delete_oldest(database, table, 2**62, 1) for table in ("spectra", "chunks"))
    return False


def check_room(database: Database, path: Path, needed_bytes: int) -> None:
    """Pages that retention freed are used again, and take nothing from the disk."""
    if shutil.disk_usage(path.parent).free < RESERVE_BYTES and _pages_bytes(database)[1] < needed_bytes:
        raise OSError(errno.ENOSPC, f"its disk has under {RESERVE_BYTES >> 20} MB free")


def _delete_oldest(database: Database, table: str, before_unix_ns: int, rows: int) -> bool:
    oldest = f"SELECT id FROM {table} WHERE last_unix_ns < ? ORDER BY last_unix_ns LIMIT ?"
    return database.execute(f"DELETE FROM {table} WHERE id IN ({oldest})", (before_unix_ns, rows)).rowcount > 0


def _pages_bytes(database: Database) -> tuple[int, int]:
    """In use, and free."""
    size, pages, free = database.execute(
        "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
    ).fetchone()
    return size * (pages - free), size * free
