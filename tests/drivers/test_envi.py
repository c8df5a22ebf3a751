"""The cube reader, against Spectral Python's writer and makers' own headers."""

import re

import numpy as np
import psutil
import pytest

from sortline.drivers.envi import open_cube
from sortline.drivers.envi.header import read_header
from sortline.drivers.errors import SetupError
from tests.peers.reading import write_cube

LINES = np.random.default_rng(0).integers(20, 120, (7, 5, 6), np.uint16)
NM = [1000, 1250, 1600, 2000, 2500]
SPECIM, HEADWALL = ("DARKREF_a.hdr", "WHITEREF_a.hdr"), ("darkReference.hdr", "whiteReference.hdr")


def write_references(folder, names=SPECIM, levels=(10, 200)):
    for name, level in zip(names, levels, strict=False):
        write_cube(folder / name, np.full((2, 5, 6), level, np.uint16) + np.uint16([0, 1])[:, None, None])


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
@pytest.mark.parametrize("byteorder", [0, 1])
@pytest.mark.parametrize("stored", ["u1", "u2", "i2", "i4", "u4", "f4", "f8"])
def test_every_layout_gives_the_same_lines(tmp_path, interleave, byteorder, stored):
    header = write_cube(tmp_path / "a.hdr", LINES.astype(stored), interleave, byteorder)
    header.write_text(header.read_text().replace("header offset = 0", "header offset = 3"))
    (tmp_path / "a.raw").write_bytes(b"abc" + (tmp_path / "a.raw").read_bytes())
    cube = open_cube(header)
    for start, stop in ((0, 7), (2, 3), (5, 99), (7, 9)):
        lines = cube.lines(start, stop)
        assert np.array_equal(lines, LINES[start:stop]) and lines.flags.c_contiguous and lines.flags.writeable
        assert lines.dtype == (stored if stored in ("u1", "u2") else "f4")
    assert (cube.line_count, cube.descriptor.axis_unit, cube.descriptor.signal) == (7, "index", None)


@pytest.mark.parametrize(
    ("header", "pixels"), [("a.hdr", "a"), ("a.hdr", "a.hyspex"), ("a.bil.hdr", "a.bil"), ("A.HDR", "a.Dat")]
)
def test_either_file_opens_the_cube(tmp_path, header, pixels):
    write_cube(tmp_path / "x.hdr", LINES).rename(tmp_path / header)
    (tmp_path / "x.raw").rename(tmp_path / pixels)
    for name in (header, pixels):
        assert np.array_equal(open_cube(tmp_path / name).lines(0, 7), LINES)


@pytest.mark.parametrize(
    ("values", "unit"),
    [(np.divide(NM, 1e3), "Micrometers"), (np.divide(NM, 1e3), ""), (np.divide(1e7, NM), "Wavenumber")],
)
def test_the_axis_is_in_nm(tmp_path, values, unit):
    header = write_cube(tmp_path / "a.hdr", LINES, wavelength=values, wavelength_units=unit)
    header.write_bytes(b"\xef\xbb\xbf" + header.read_bytes().replace(b"\n", b"\r\n") + b"operator = J\xfcrg\r\n")
    assert open_cube(header).descriptor.axis == tuple(NM)


def test_makers_headers(data, tmp_path):
    first_nm = {}
    for source in (data / "envi-headers").iterdir():
        (tmp_path / source.name).write_bytes(source.read_bytes())
        header = read_header(source)
        with (tmp_path / source.stem).open("wb") as file:
            file.truncate(header.offset_bytes + header.lines * header.bands * header.pixels * header.dtype.itemsize)
        cube = open_cube(tmp_path / source.name)
        assert cube.lines(-1, cube.line_count).shape == (1, len(cube.descriptor.axis), cube.descriptor.pixels)
        first_nm[source.stem] = int(cube.descriptor.axis[0])
    assert [first_nm[name] for name in sorted(first_nm)] == [0, 379, 378, 954, 366, 888, 683, 379, 930]


def test_real_references(data):
    cube = open_cube(data / "cubes/fx10/capture/fx10.raw")
    dark, white = cube.descriptor.references
    reflectance = (cube.lines(0, 2) - dark) / (white - dark)
    assert (reflectance.min(), reflectance.max()) == pytest.approx((0.125, 0.780), abs=0.001)
    assert open_cube(data / "cubes/fx10/capture/WHITEREF_fx10.hdr").descriptor.references is None
    dark, white = (data / "cubes/headwall-references" / name for name in HEADWALL)
    assert open_cube(dark).descriptor.references is None
    assert np.array_equal(open_cube(dark, dark, white).descriptor.references[1:], open_cube(white).lines(0, 1))


@pytest.mark.parametrize("names", [SPECIM, HEADWALL])
def test_references_are_found_in_pairs(tmp_path, names):
    header = write_cube(tmp_path / "a.hdr", LINES)
    write_references(tmp_path, names[:1])
    with pytest.raises(SetupError, match=f"white reference, {names[1]}, is missing"):
        open_cube(header)
    write_references(tmp_path, names)
    cube = open_cube(header)
    assert cube.descriptor.references[:, 0, 0].tolist() == [10.5, 200.5] and names[0] in cube.notes[0]


@pytest.mark.parametrize(
    ("name", "lines", "fields"),
    [
        ("a.hdr", LINES / np.float32(200), {}),
        ("a.hdr", LINES, {"reflectance_scale_factor": 10_000}),
        ("raw_0_rf.hdr", LINES, {}),
    ],
)
def test_a_corrected_cube_is_not_corrected_again(tmp_path, name, lines, fields):
    write_references(tmp_path, HEADWALL)
    cube = open_cube(write_cube(tmp_path / name, lines, **fields))
    assert cube.descriptor.references is None and "already corrected" in cube.notes[0]
    if name == "a.hdr":
        with pytest.raises(SetupError, match="already corrected"):
            open_cube(tmp_path / name, white=tmp_path / HEADWALL[1])


def test_saturation(tmp_path):
    clipped = np.minimum(LINES * 40, 4095)
    assert open_cube(write_cube(tmp_path / "a.hdr", clipped)).descriptor.saturation == 65_535
    write_references(tmp_path)
    assert open_cube(tmp_path / "a.hdr").descriptor.saturation == 4095
    assert open_cube(write_cube(tmp_path / "a.hdr", LINES)).descriptor.saturation == 65_535
    assert open_cube(write_cube(tmp_path / "a.hdr", LINES, bit_depth=10)).descriptor.saturation == 1023


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lines = 8", "truncated: it has 420 bytes"),
        ("lines = 900000000", "truncated"),
        ("lines = 3", "too long"),
        ("samples = 99999999999", "`samples` must be a whole number from 1 to 16,384"),
        ("bands = -5", "`bands` must"),
        ("data type = 6", "`data type` 6"),
        ("interleave = xyz", "`interleave` must"),
        ("wavelength = {1, 2", "never closed"),
        ("wavelength = {900, 950}", "lists 2 values for 5 bands"),
    ],
)
def test_bad_headers_name_their_cause(tmp_path, line, cause):
    header = write_cube(tmp_path / "a.hdr", LINES)
    header.write_text(f"{header.read_text()}{line}\n")
    with pytest.raises(SetupError, match=re.escape(cause)):
        open_cube(header)


def test_bad_references_name_their_cause(tmp_path):
    header = write_cube(tmp_path / "a.hdr", LINES)
    write_references(tmp_path, levels=(200, 201))
    with pytest.raises(SetupError, match="no brighter than the dark"):
        open_cube(header)
    write_cube(tmp_path / SPECIM[1], LINES[:, :4])
    with pytest.raises(SetupError, match="another shape, 4 bands x 6 pixels"):
        open_cube(header)


def test_memory_does_not_grow_with_the_cube(tmp_path):
    header = write_cube(tmp_path / "a.hdr", np.zeros((1, 200, 500), np.uint16))
    header.write_text(f"{header.read_text()}lines = 2000\n")
    with (tmp_path / "a.raw").open("wb") as file:
        file.truncate(400_000_000)
    cube, before = open_cube(header), psutil.Process().memory_info().rss
    assert not any(cube.lines(start, start + 20).any() for start in range(0, 2000, 20))
    assert psutil.Process().memory_info().rss - before < 50_000_000
