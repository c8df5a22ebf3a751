"""The store, and each item once or in a gap."""

import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sortline.calibrations.errors import InputError
from sortline.drivers.references.sensor import State
from sortline.service.ledger import store, writer
from sortline.service.ledger.batch import Batch
from sortline.service.ledger.columns import pack, unpack
from sortline.service.ledger.follower import UNSEEN_RUN, UNSEEN_STOP, Follower
from sortline.service.ledger.histogram import MAX_BINS, Histogram
from sortline.service.ledger.lots import lot_csv, lot_report_html, lots
from sortline.service.ledger.packout import pack_out
from sortline.service.ledger.retention import DAY_NS, expire
from sortline.service.ledger.sink_runs import note_sink_run
from sortline.service.linefile.reading import read_line
from sortline.service.processes.reference_log import UNASKED, ReferenceLog
from tests.ledgers import LEGEND, Stream, column, commit, query
from tests.peers import wait_for


def follow(follower, message, batch):
    while not follower.follow(message, batch):
        pass


@given(arrays(np.int64, 5, elements=st.integers(0, 2**62)), arrays(np.uint8, 5), arrays(np.float32, 5, elements={}))
def test_columns_come_back_exactly(items, small, values):
    found = unpack(pack({"item": items, "small": small, "value": values}), 5)
    assert (found["item"].tolist(), found["small"].tolist()) == (items.tolist(), small.tolist())
    assert found["value"].tobytes() == values.tobytes()


@given(st.lists(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1), min_size=1))
def test_histograms_add_up_whatever_the_range(parts):
    values, whole = np.concatenate(parts), Histogram.of(np.array(parts[0]))
    for part in parts[1:]:
        whole = whole.merged(Histogram.of(np.array(part)))
    assert whole.counts == np.histogram(values, whole.edges)[0].tolist() and len(whole.counts) <= MAX_BINS
    assert whole.mean == pytest.approx(values.mean(), abs=1e-9 * abs(values).max())


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from(["heard", "lost", "restart"]))), st.integers(0, 9000))
def test_each_item_is_taken_once_or_counted_in_a_gap(steps, held_bytes):
    stream, batch = Stream(held_bytes), Batch()
    follower = Follower(None, stream.replay)
    for items, fate in steps:
        block = stream.block(items)
        if fate == "restart":
            follower = Follower(batch.position, stream.replay)
        elif fate == "heard":
            follow(follower, block, batch)
            follow(follower, block, batch)
    follow(follower, stream.health(), batch)
    taken = [item for block in batch.blocks for item in block.rows["item"].tolist()]
    assert taken == sorted(set(taken))
    assert len(taken) + sum(gap.items for gap in batch.gaps) == stream.next_item
    assert not batch.gaps or stream.replay(0, 0)["next_seq"] > len(stream.replay(0, 0)["messages"])


@pytest.mark.parametrize(
    ("heard_stop", "missed_run", "causes"),
    [(True, False, []), (False, False, [UNSEEN_STOP]), (True, True, [UNSEEN_RUN])],
)
def test_a_restart_of_the_sink_is_a_gap_unless_the_console_heard_everything(heard_stop, missed_run, causes):
    old, batch = Stream(), Batch()
    follower = Follower(None, old.replay)
    follow(follower, old.block(3), batch)
    follow(follower, old.health(heard_stop), batch)
    new = Stream(previous=Stream() if missed_run else old)
    new.block(4)
    follow(Follower(batch.position, new.replay), new.health(), batch)
    assert [len(block.rows) for block in batch.blocks] == [3, 4]
    assert [(gap.items, gap.cause) for gap in batch.gaps] == [(None, cause) for cause in causes]


def test_the_sink_remembers_its_last_run(line_file):
    line = read_line(line_file())
    assert [note_sink_run(line, run) for run in (7, 8, 9)] == [None, 7, 8]


def test_out_of_disk_the_writer_holds_little_and_then_records_what_it_missed(line_file, monkeypatch):
    line, stream, disk = read_line(line_file()), Stream(held_bytes=2 << 20), SimpleNamespace(free=1 << 40)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    monkeypatch.setattr(writer, "ask", lambda *_, run, seq, timeout_s: stream.replay(run, seq))
    for name, value in ("COMMIT_S", 0.01), ("QUEUE_BYTES", 1 << 20), ("BATCH_BYTES", 1 << 20):
        monkeypatch.setattr(writer, name, value)
    with writer.Writer(line) as ledger:
        ledger.take(stream.block(1000))
        wait_for(lambda: ledger.items == 1000)
        disk.free = 1 << 20
        assert "under 200 MB free" in wait_for(lambda: ledger.problem)
        for _ in range(200):
            ledger.take(stream.block(1000))
        ledger.note("a test", "while the disk was full")
        disk.free = 1 << 40
        wait_for(lambda: ledger.items + ledger.missed_items == 201_000 and not ledger.problem)
    items = column(line, "item")
    assert (np.diff(items) > 0).all() and items[-25_000:].tolist() == list(range(176_000, 201_000))
    assert pack_out(line, "").gap_items == 201_000 - len(items) > 100_000
    assert "these counts may be short" in lot_report_html(line, "")
    assert query(line, "SELECT source, what FROM changes") == [("a test", "while the disk was full")]


def test_a_commit_that_fails_half_way_leaves_nothing_and_can_be_made_again(line_file):
    line, stream = read_line(line_file()), Stream()
    batch = Batch(blocks=[stream.block(9, legend=LEGEND | {"lot": "first"}), stream.block(60_000)])
    with closing(store.open_to_write(line)) as database:
        database.execute(f"PRAGMA max_page_count = {database.execute('PRAGMA page_count').fetchone()[0] + 3}")
        with pytest.raises(sqlite3.OperationalError, match="full"):
            batch.commit(database)
        assert not lots(line)
        database.execute("PRAGMA max_page_count = 100000")
        batch.commit(database)
    assert sorted(lot.items for lot in lots(line)) == [9, 60_000]


def test_retention_takes_the_oldest_items_and_leaves_their_pack_out(line_file):
    line, stream, now_ns = read_line(line_file(console={"keep_days": 30})), Stream(), time.time_ns()
    commit(line, [stream.block(5, unix_ns=now_ns - 31 * DAY_NS, legend=LEGEND | {"lot": "old"})])
    for days in 29, 2, 1:
        commit(line, [stream.block(60_000, unix_ns=now_ns - days * DAY_NS)])

    def expire_all(keys):
        with closing(store.open_to_write(line)) as database:
            while expire(database, keys, now_ns):
                pass

    expire_all(line.console)
    assert (pack_out(line, "old").by_grade["all"], pack_out(line, "old").expired) == (5, 5)
    assert len(column(line, "item")) == 180_000
    with pytest.raises(InputError, match="past retention"):
        lot_csv(line, "old")
    expire_all(line.console.model_copy(update={"max_gb": store.ledger_path(line).stat().st_size * 0.9e-9}))
    assert column(line, "item").tolist() == list(range(60_005, 180_005))


def test_an_older_ledger_is_migrated_and_a_later_or_foreign_file_is_left_alone(line_file, monkeypatch):
    line = read_line(line_file())
    assert lots(line) == []
    commit(line, [Stream().block(3)])
    with monkeypatch.context() as later:
        later.setattr(store, "MIGRATIONS", (*store.MIGRATIONS, "CREATE TABLE more (id);"))
        assert lots(line)[0].items == 3 and query(line, "SELECT * FROM more") == []
    for content, cause in (store.ledger_path(line).read_bytes(), "later sortline"), (b"text" * 99, "not a database"):
        store.ledger_path(line).write_bytes(content)
        with pytest.raises(InputError, match=cause):
            lots(line)
        with writer.Writer(line) as ledger:
            assert cause in wait_for(lambda: ledger.problem)
        assert store.ledger_path(line).read_bytes() == content


def test_a_driver_logs_each_reference_with_who_asked():
    sensor = SimpleNamespace(state=State("idle"))
    references = ReferenceLog(sensor)
    references.asked({"source": "an operator"})
    for state in State("taking", "dark"), State("accepted", "dark"), State("refused", "white", "too dim"):
        sensor.state = state
        references.review()
        references.review()
    first, second = references.history({})["changes"]
    assert (first["source"], first["what"]) == ("an operator", "dark reference taken")
    assert (second["source"], second["what"]) == (UNASKED, "white reference refused: too dim")
    assert references.history({"after": first["id"]}) == {"changes": [second]}
