"""Damaged messages, calibrations and recordings are refused or read, in a process whose memory and time are capped."""

import io
import json
import random
import resource
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import psutil

from sortline.calibrations.archive import load, save
from sortline.calibrations.errors import InputError
from sortline.drivers.cups import Cups, steady
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service import recording, wire

MORE_MEMORY_BYTES, MORE_CPU_S = 1 << 30, 100
EXTREMES = [b"\xff" * 8, bytes(8), b"\xdd\x7f\xff\xff\xff", b"\xc6\x7f\xff\xff\xff", b"\x91" * 2000, b"[" * 2000]
EXTREMES += [b"99999999999", b"-1", b"1e999", b"null", struct.pack("<d", np.nan), struct.pack("<d", 1e300)]


def damaged(content, dice):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 8])):
        at = dice.randrange(min(len(content), dice.choice([150, 1 << 30])) or 1)  # headers come first
        extreme = dice.choice(EXTREMES)
        match dice.randrange(5):
            case 0:
                content[at : at + 1] = dice.randbytes(1)
            case 1:
                content[at : at + len(extreme)] = extreme
            case 2:
                content[at : at + dice.randrange(3)] = extreme
            case 3:
                content[at & ~7 : (at & ~7) + 8] = struct.pack("<d", dice.choice([-1, 0, 0.5, 3, 200, 1e9]))
            case 4:
                del content[at : at + dice.choice([1, 9, 1 << 30])]
    return bytes(content)


def messages():
    cups = Cups(Tomatoes(0, 16, 2), steady(0, 1e8), 5e6, 4)
    fields, references = cups.descriptor.parts()
    header = {"run": 1, "setup": 1, "seq": 0, "first": 0, "sensor": "nir", "clock": "c", "sent_ns": 1}
    yield wire.Message(wire.DESCRIPTOR, header | {"descriptor": fields}, np.empty(0), references)
    while (due_ns := cups.next_ns()) is not None:
        yield wire.Message(wire.FRAMES, header, *cups.take(due_ns))


def fuzz_wire(folder, dice):
    topic, header, rows, array = dice.choice(list(messages()))
    parts = [
        topic,
        wire.encode(topic, header, b"", array)[1].replace(b"\xa3crc", b"\xa3off"),
        rows.tobytes(),
        array.tobytes(),
    ]
    parts[at] = damaged(parts[at := dice.choice([0, 1, 1, 1, 2, 3])], dice)
    message = wire.decode(parts)
    assert (message.rows.nbytes, message.array.nbytes) == (len(parts[2]), len(parts[3]))


def fuzz_recording(folder, dice):
    recording.start(file := io.BytesIO())
    for message in messages():
        recording.append(file, message)
    (folder / "damaged").write_bytes(damaged(file.getvalue(), dice))
    list(recording.read(folder / "damaged"))


def fuzz_calibration(folder, dice):
    """Mostly inside the zip, whose own checksums would stop all else."""
    good, path = folder / "good.cal", folder / "damaged.cal"
    path.write_bytes(damaged(good.read_bytes(), dice))
    if dice.random() < 0.9:
        with zipfile.ZipFile(good) as source, zipfile.ZipFile(path, "w") as copy:
            victim = dice.choice([*source.namelist(), *["manifest.json", "model.onnx"] * 3])
            for name in source.namelist():
                copy.writestr(name, damaged(source.read(name), dice) if name == victim else source.read(name))
    read, original = load(path), load(good)
    found, expected = (each.predict(original.checks.spectra).results[..., 0] for each in (read, original))
    np.testing.assert_allclose(found, expected, atol=0.05)


def main(folder, rounds):
    load(folder / "good.cal")
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MORE_MEMORY_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (int(sum(psutil.Process().cpu_times()[:2])) + MORE_CPU_S,) * 2)
    refused = {}
    for fuzz in fuzz_wire, fuzz_recording, fuzz_calibration:
        for seed in range(rounds):
            print(fuzz.__name__, seed, file=sys.stderr)
            try:
                fuzz(folder, random.Random(seed))
            except (InputError, wire.BadMessageError):
                refused[fuzz.__name__] = refused.get(fuzz.__name__, 0) + 1
    print(json.dumps(refused))


def test_no_damage_crashes_hangs_or_exhausts_a_reader(calibration, tmp_path):
    save(calibration, tmp_path / "good.cal")
    ran = subprocess.run([sys.executable, __file__, tmp_path, "600"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]
    assert [300 < count < 600 for count in json.loads(ran.stdout).values()] == [True] * 3


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
