"""Aravis's own fake camera, serving an ENVI cube round and round on 127.0.0.1. Run it in a namespace.

    python -m tests.peers.fake_camera CUBE.hdr RATE [--lose SHARE_OF_PACKETS]

Its first frame is the cube's line 0. It has Specim's shutter (MotorShutter_PulseFwd=200 closes it, and
MotorShutter_PulseRev=200 opens it) and a tile (WhiteTile=1, WhiteTile=0), which show the cube's references, or else
zeros and its highest count. On an encoder trigger it runs at RATE, and SIGUSR1 stops or starts that belt.
"""

import argparse
import ctypes
import itertools
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from ctypes import CFUNCTYPE, byref, c_char_p, c_double, c_size_t, c_uint32, c_void_p
from pathlib import Path

from sortline.drivers.envi import open_cube

WIDTH, HEIGHT, SENSOR_HEIGHT, SENSOR_WIDTH, FORMAT = 0x100, 0x104, 0x118, 0x11C, 0x128
EXPOSURE_US, OFFSET_X, OFFSET_Y, PERIOD_US, TRIGGER_MODE = 0x120, 0x130, 0x134, 0x138, 0x300
CLOSE, OPEN, TILE, ASKED_TRIGGER_MODE, PACKET_BYTES = 0x1F4, 0x1F8, 0x1FC, 0x2000, 0xD04
MONO16 = 0x01100007
VENDOR_FEATURES = {"MotorShutter_PulseFwd": CLOSE, "MotorShutter_PulseRev": OPEN, "WhiteTile": TILE}


@contextmanager
def fake_camera(cube, lines_per_s, *options):
    """The running process."""
    command = [sys.executable, "-m", "tests.peers.fake_camera", *map(str, (cube, lines_per_s, *options))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


def _call(name, *arguments, result=c_void_p):
    function = _call.library[name]
    function.restype = result
    found = function(*arguments)
    return c_void_p(found) if result is c_void_p else found


def _description():
    plain = _call("arv_fake_camera_new", b"plain")
    xml = _call("arv_fake_camera_get_genicam_xml", plain, byref(c_size_t()), result=c_char_p).decode()
    nodes = "".join(
        f'<IntReg Name="{name}"><Address>{address:#x}</Address><Length>4</Length><AccessMode>RW</AccessMode>'
        "<pPort>Device</pPort><Sign>Unsigned</Sign><Endianess>BigEndian</Endianess></IntReg>"
        for name, address in VENDOR_FEATURES.items()
    )
    xml = xml.replace(f"<Address>{TRIGGER_MODE:#x}<", f"<Address>{ASKED_TRIGGER_MODE:#x}<")
    return xml[: xml.index("</RegisterDescription>")] + nodes + "</RegisterDescription>"


def serve(path, lines_per_s, lost_share):
    _call.library, cube = ctypes.CDLL("libaravis-0.8.so.0"), open_cube(path)
    lines = cube.lines(0, cube.line_count).astype("<u2")
    references = cube.descriptor.references
    dark, white = (0 * lines[0], 0 * lines[0] + lines.max()) if references is None else references.round().astype("<u2")
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(_description())
        file.flush()
        server = _call("arv_gv_fake_camera_new_full", b"127.0.0.1", b"GV01", file.name.encode())
    assert _call("arv_gv_fake_camera_is_running", server, result=ctypes.c_int), "its port is taken"
    _call("g_object_set", server, b"gvsp-lost-ratio", c_double(lost_share), None)
    camera = _call("arv_gv_fake_camera_get_fake_camera", server)

    def read(address):
        value = c_uint32()
        _call("arv_fake_camera_read_register", camera, address, byref(value))
        return value.value

    def write(address, value):
        _call("arv_fake_camera_write_register", camera, address, int(value))

    _, bands, pixels = lines.shape
    start = {WIDTH: pixels, SENSOR_WIDTH: pixels, HEIGHT: bands, SENSOR_HEIGHT: bands, FORMAT: MONO16}
    for address, value in (start | {PERIOD_US: 1e6 / lines_per_s, EXPOSURE_US: 1000, PACKET_BYTES: 8000}).items():
        write(address, value)
    belt, state = itertools.cycle(lines), {"closed": False, "stopped": False}

    @CFUNCTYPE(None, c_void_p, c_void_p, c_uint32, c_uint32, c_uint32)
    def fill(buffer, *_):
        for address in (OPEN, CLOSE):
            if read(address):
                state["closed"] = address == CLOSE
                write(address, 0)
        line = next(belt)
        line = dark if state["closed"] else white if read(TILE) else line
        frame = line[read(OFFSET_Y) :][: read(HEIGHT), read(OFFSET_X) :][:, : read(WIDTH)].tobytes()
        size = min(len(frame), _call("arv_fake_camera_get_payload", camera, result=c_size_t))
        ctypes.memmove(_call("arv_buffer_get_data", c_void_p(buffer), None), frame, size)

    _call("arv_fake_camera_set_fill_pattern", camera, fill, None)
    signal.signal(signal.SIGUSR1, lambda *_: state.update(stopped=not state["stopped"]))
    print("ready", flush=True)
    while True:  # Aravis has no encoder: a running belt is its free run, and a stopped one a trigger that never comes
        write(TRIGGER_MODE, state["stopped"] and read(ASKED_TRIGGER_MODE))
        time.sleep(0.01)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cube", type=Path)
    parser.add_argument("rate", type=float)
    parser.add_argument("--lose", type=float, default=0)
    serve(*vars(parser.parse_args()).values())
