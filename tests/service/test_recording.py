import io

import msgpack
import numpy as np
import pytest

from sortline.calibrations.errors import InputError
from sortline.drivers.cups import steady
from sortline.drivers.sensor import SCAN, Descriptor
from sortline.service import recording, wire
from sortline.service.devices.sensors import cargo_of
from sortline.service.linefile.reading import read_line
from sortline.service.recorder import Recorder
from sortline.service.sequence import Numbering
from sortline.service.stages.worker import Worker
from tests.lines import merged
from tests.seeds import seed_line

CAMERA = Descriptor(axis=(1, 2, 3), axis_unit="nm", signal="counts", live=True, pixels=2)


def played(feed):
    described = None
    while (due_ns := feed.next_ns()) is not None:
        if feed.descriptor is not described:
            yield (described := feed.descriptor)
        yield feed.take(due_ns + 5_000_000)


def grades(line, feed):
    worker, graded = Worker(line, *line.sensors), []
    for each in played(feed):
        graded += worker.describe(each, same_run=True) if isinstance(each, Descriptor) else worker.push(*each, None)
    graded += worker.flush(None)
    fields = ["item", "lane", "status", "grade", "outlet", "length_mm", "left_mm"]
    return sorted(
        (*row, results.tobytes())
        for block in graded
        for row, results in zip(block.rows[fields].tolist(), block.results, strict=True)
    )


def messages(stream):
    """As a driver sends them."""
    numbering, setup = Numbering(), 0
    for each in stream:
        if isinstance(each, Descriptor):
            (fields, references), setup = each.parts(), setup + 1
            header = {"run": numbering.run, "setup": setup, "descriptor": fields}
            yield wire.Message(wire.DESCRIPTOR, header, np.empty(0, SCAN), references)
        else:
            header = numbering.block(len(each[0])) | {"sensor": "a", "setup": setup, "clock": "", "sent_ns": 0}
            yield wire.Message(wire.FRAMES, header, *each)


def lines(*numbers):
    rows = np.zeros(len(numbers), SCAN)
    rows["item"], rows["stamp_ns"] = numbers, np.array(numbers) * 10**8
    return rows, np.full((len(numbers), 3, 2), 7, np.uint16)


def record(stream, seconds=None, scans=None):
    file = io.BytesIO()
    recorder = Recorder(file, seconds, scans)
    for message in stream:
        if not recorder.stop:
            recorder.take(message)
    return recorder, file.getvalue()


def test_a_recorded_driver_gives_the_same_grades_and_is_never_overwritten(sortline, line_file, tmp_path):
    live = read_line(
        line_file(sensors={"nir": {"items": 30}}, actuators={"gates": {"kind": "none", "pulse_timer_ms": None}})
    )
    assert "None was lost" in sortline("record", live.path, "--out", "a.rec").out
    assert "never overwrites" in sortline("record", live.path, "--out", "a.rec", status=2).err
    expected = grades(live, cargo_of(live, "nir").feed(steady(10**12, 1e8), None))
    assert len(expected) == 30
    assert grades(live, recording.Playback(tmp_path / "a.rec", 10**12)) == expected


def test_a_recorded_camera_gives_the_same_grades_in_other_blocks(line_file, tmp_path):
    keys = merged(seed_line(tmp_path), {"sensors": {"camera": {"items": 60}}})
    live = read_line(line_file(keys))
    cargo = cargo_of(live, "camera")
    (tmp_path / "a.rec").write_bytes(record(messages(played(cargo.feed(steady(0, 1e7), None))))[1])
    camera = {"kind": "recording", "recording": "a.rec", "camera": keys["sensors"]["camera"]["camera"]}
    replay = read_line(line_file(keys | {"sensors": {"camera": camera}, "actuators": {"ejector": {"kind": "none"}}}))
    expected = grades(live, cargo.feed(steady(0, 1e6), None))
    assert len(expected) == 60
    assert grades(replay, recording.Playback(tmp_path / "a.rec", 10**12)) == expected


@pytest.mark.parametrize(
    ("limit", "scans"), [({}, 6), ({"scans": 4}, 4), ({"seconds": 0.45}, 5), ({"seconds": 0.3}, 3)]
)
def test_it_stops_at_its_limit(limit, scans):
    assert record(messages([CAMERA, lines(0, 1, 2), lines(3, 4, 5)]), **limit)[0].scans == scans


def test_it_counts_what_it_missed_and_what_the_camera_lost():
    sent = list(messages([CAMERA, lines(0, 1), lines(2, 3, 4), lines(5), lines(8)]))
    recorder, _ = record(sent[:2] + sent[3:])
    assert (recorder.scans, recorder.lost, recorder.lines_missing) == (4, 3, 5)


def test_it_stops_where_the_driver_starts_again():
    recorder, _ = record([*messages([CAMERA, lines(0, 1)]), *messages([CAMERA, lines(0)])])
    assert (recorder.scans, recorder.stop) == (2, "the driver started again")


def test_version_1_as_documented_is_read(tmp_path):
    about = {"axis": [1, 2, 3], "axis_unit": "nm", "signal": "counts", "live": True}
    first = {"v": 1, "run": 5, "setup": 1, "dtype": "float32", "shape": [0], "descriptor": about}
    second = first | {
        "seq": 0,
        "first": 0,
        "sensor": "a",
        "clock": "c",
        "sent_ns": 0,
        "dtype": "uint8",
        "shape": [1, 3],
    }
    parts = (
        [b"descriptor", msgpack.packb(first), b"", b""],
        [b"frames", msgpack.packb(second), b"\x09" + bytes(31), b"abc"],
    )
    (tmp_path / "a.rec").write_bytes(b"sortline recording 1\n" + b"".join(map(msgpack.packb, parts)))
    descriptor, (rows, values) = recording.read(tmp_path / "a.rec")
    assert (descriptor.axis, rows["item"].tolist(), values.tolist()) == ((1, 2, 3), [9], [[97, 98, 99]])


def test_a_damaged_recording_gives_whole_messages_or_a_clear_error(tmp_path):
    content, path = record(messages([CAMERA, lines(0, 1), lines(2)]))[1], tmp_path / "a.rec"
    path.write_bytes(content[:-1])
    assert len(list(recording.read(path))) == 2
    path.write_bytes(content.replace(b"recording 1", b"recording 2"))
    with pytest.raises(InputError, match="version 2"):
        list(recording.read(path))
    refused = 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x5A]) + content[at + 1 :])
        try:
            assert all(scans.values.shape[1:] == (3, 2) for scans in list(recording.read(path))[1:])
        except InputError:
            refused += 1
    assert refused > len(content) / 3
