"""Follows the sink's outcomes: each block once and in order, from the sink's backlog if need be, or else a gap."""

import time
from collections.abc import Callable
from typing import Any

from .. import wire
from ..control import Reply
from .batch import Batch, Gap, Position

STOPPED = ["the sink has stopped"]  # its last problems
BEHIND = "the console was away, too slow or out of disk for longer than the sink holds outcomes"
UNSEEN_STOP = "the sink stopped while the console was away, or it crashed"
UNSEEN_RUN = "the line ran while the console was away"


class Follower:
    """`replay(run, seq)` gives the sink's answer, or None if that run is gone. If it raises, nothing has changed."""

    def __init__(self, position: Position | None, replay: Callable[[int, int], Reply | None]) -> None:
        self._position, self._replay = position, replay

    def follow(self, message: wire.Message, batch: Batch) -> bool:
        """Takes outcomes or health. False if it only came nearer, and needs this message again."""
        header, before = message.header, self._position
        if not before or before.run != header["run"]:
            self._position = batch.position = self._start_run(header, batch)
            return False
        if header["seq"] > before.seq:
            reply = self._replay(before.run, before.seq)
            held = [wire.decode([wire.OUTCOMES, *parts]) for parts in (reply["messages"] if reply else ())]
            if missed := [block for block in held if block.header["seq"] < header["seq"]]:
                for block in missed:
                    self._advance(block, batch)
                return False
        if header["seq"] >= before.seq:
            self._advance(message, batch)
        return True

    def _start_run(self, header: dict[str, Any], batch: Batch) -> Position:
        before, now_ns = self._position, header.get("unix_ns") or time.time_ns()
        if not before:
            return Position(header["run"], 0, 0, now_ns)
        reply = self._replay(header["run"], 0) or {}
        if not before.closed or reply.get("previous_run") not in (before.run, None):
            batch.gaps.append(Gap(before.unix_ns, now_ns, None, UNSEEN_RUN if before.closed else UNSEEN_STOP))
        return Position(header["run"], 0, 0, before.unix_ns)

    def _advance(self, message: wire.Message, batch: Batch) -> None:
        before, header = self._position, message.header
        assert before
        if (lost := header["first"] - before.first) > 0:
            to_ns = header.get("unix_ns") or time.time_ns()
            batch.gaps.append(Gap(min(before.unix_ns, to_ns), to_ns, lost, BEHIND))
        if message.topic == wire.OUTCOMES:
            batch.add(message)
            after = Position(before.run, header["seq"] + 1, header["first"] + len(message.rows), header["unix_ns"])
        else:
            after = before._replace(seq=header["seq"], first=header["first"], closed=header["problems"] == STOPPED)
        if after != before:
            self._position = batch.position = after
