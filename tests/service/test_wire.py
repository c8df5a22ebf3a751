import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.drivers.sensor import SCAN
from sortline.service import wire
from sortline.service.sequence import Gaps, Numbering

HEADER = {"run": 1, "seq": 0, "first": 0, "sensor": "nir", "clock": "c", "sent_ns": 5, "setup": 1}
VALUES = np.arange(12, dtype=np.uint16).reshape(3, 4)


def frames(**changes):
    topic, header, rows, values = wire.encode(wire.FRAMES, HEADER, np.zeros(3, SCAN).tobytes(), VALUES)
    unsummed = {key: value for key, value in msgpack.unpackb(header).items() if key != "crc"}
    return [topic, msgpack.packb(unsummed | changes), rows, values.tobytes()]


def test_a_block_comes_back_as_it_went():
    message = wire.decode(frames())
    assert HEADER.items() <= message.header.items()
    np.testing.assert_array_equal(message.array, VALUES, strict=True)


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (frames(v=2), "wrong_version"),
        (frames()[:3], "malformed"),
        (frames(dtype="object"), "malformed"),
        (frames(shape=[3, 5]), "malformed"),
        (frames(shape=[4, 3]), "malformed"),
        (frames(shape=[3, -1]), "malformed"),
        (frames(seq="1"), "malformed"),
        (frames(sent_ns=2**63), "malformed"),
        ([*frames()[:3], bytes(wire.MAX_PART_BYTES + 1)], "oversized"),
    ],
)
def test_a_bad_message_is_refused_with_its_reason(parts, reason):
    with pytest.raises(wire.BadMessageError) as refusal:
        wire.decode(parts)
    assert refusal.value.reason == reason


def test_no_flipped_bit_of_a_block_of_grades_gets_through():
    header = HEADER | {"legend": {}}
    *parts, results = wire.encode(wire.GRADES, header, np.zeros(1, wire.ITEM).tobytes(), np.ones((1, 1, 2), np.float32))
    parts.append(results.tobytes())
    assert header.items() <= wire.decode(parts, needs_crc=True).header.items()
    for number, part in enumerate(parts):
        for bit in range(8 * len(part)):
            flipped = (int.from_bytes(part) ^ 1 << bit).to_bytes(len(part))
            with pytest.raises(wire.BadMessageError):
                wire.decode([*parts[:number], flipped, *parts[number + 1 :]], needs_crc=True)


def test_an_overtaken_heartbeat_lets_no_block_in_twice():
    numbering, gaps = Numbering(), Gaps()
    old_beat, block = numbering.so_far(), numbering.block(5)
    assert (gaps.rows_lost_before(block, 5), gaps.rows_lost_before(old_beat, None), gaps.is_repeat(block)) == (
        0,
        0,
        True,
    )


ANY = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=4)
    | st.binary(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(
    st.dictionaries(st.sampled_from([*HEADER, "v", "dtype", "shape"]), ANY, max_size=2),
    st.integers(0, 3),
    st.none() | st.binary(),
)
def test_any_message_is_either_refused_or_consistent(changes, part, replacement):
    parts = frames(**changes)
    parts[part] = parts[part] if replacement is None else replacement
    try:
        message = wire.decode(parts)
    except wire.BadMessageError:
        return
    assert (message.array.nbytes, message.rows.nbytes) == (len(parts[3]), len(parts[2]))
    assert len(message.rows) == len(message.array)


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from([0, 1, 1, 2]))))
def test_every_row_is_taken_once_or_counted_as_lost(blocks):
    numbering, gaps, taken = Numbering(), Gaps(), 0
    lost = gaps.rows_lost_before(numbering.so_far(), None)
    for rows, deliveries in blocks:
        header = numbering.block(rows)
        for _ in range(deliveries):
            if not gaps.is_repeat(header):
                lost, taken = lost + gaps.rows_lost_before(header, rows), taken + rows
    lost += gaps.rows_lost_before(numbering.so_far(), None)
    assert taken == sum(rows for rows, deliveries in blocks if deliveries)
    assert lost == sum(rows for rows, deliveries in blocks if not deliveries)
