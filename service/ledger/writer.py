"""Writes the ledger in a thread of its own, so that a slow or full disk holds up nothing else."""

from typing import Self

from ..linefile.line import Line
from ..wire import Message


class Writer:
    def __init__(self, line: Line) -> None:
        self.problem = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...

    def take(self, message: Message) -> None: ...

    def note(self, source: str, what: str) -> None: ...
