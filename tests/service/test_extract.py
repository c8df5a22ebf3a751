import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from spectral.io import envi

from sortline.drivers.envi import open_cube
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor
from tests.lines import merged
from tests.seeds import SEEDS

TILE_LINES, TILE_PIXELS = 55, 45


@pytest.fixture(scope="module")
def maize(data):
    return data / "cubes" / "maize_belt.hdr"


@pytest.fixture(scope="module")
def truth(maize):
    return pd.read_csv(maize.with_name("maize_belt_truth.csv"))


def table_of(printed):
    return pd.read_csv(io.StringIO(printed.out))


def save(path, lines, **fields):
    lines.tofile(path.with_suffix(".raw"))
    header = dict(zip(("lines", "bands", "samples"), lines.shape, strict=True))
    envi.write_envi_header(
        path, header | {"interleave": "bil", "data type": envi.dtype_to_envi[lines.dtype.char]} | fields
    )
    return path


def tray(*boxes):
    lines = np.full((60, 4, 80), 100, np.uint16)
    for line, pixel, width in boxes:
        lines[line : line + 10, :, pixel : pixel + width] = np.array([600, 700, 800, 900])[:, None]
    return lines


def test_the_42_real_kernels_have_their_authors_spectra(sortline, maize, truth):
    printed = sortline("extract", maize, "--picture", "maize.png")
    table = table_of(printed)
    assert printed.out.startswith("line,pixel,area,930.79,936.97,")
    assert (table["line"] // TILE_LINES * TILE_LINES).tolist() == truth["tile_line"].tolist()
    assert (table["pixel"] // TILE_PIXELS * TILE_PIXELS).tolist() == truth["tile_pixel"].tolist()
    correlations = np.corrcoef(table.iloc[:, 3:].to_numpy()[:, 10:160], truth.iloc[:, 4:].to_numpy()[:, 10:160])
    assert correlations.diagonal(42).min() >= 0.995
    assert table["area"].min() > 0.5 * table["area"].median()  # not even the dimmest is in pieces
    assert "lab value" not in printed.err
    red, green, _ = np.asarray(Image.open("maize.png"), int).reshape(6, 3 * TILE_LINES, 7, 3 * TILE_PIXELS, 3).T
    assert (green > red + 100).any(axis=(0, 2)).all()  # a box on every tile


@pytest.mark.parametrize("seed", range(10))
def test_any_tiles_turned_or_rescaled_give_one_object_a_tile(sortline, maize, truth, tmp_path, seed):
    random, cube = np.random.default_rng(seed), open_cube(maize)
    zoom, gain, tiles = (1, 0.5, 0.75, 1.5, 2)[seed % 5], random.choice([1, 1 / 4095, 10]), []
    for line, pixel in truth[["tile_line", "tile_pixel"]].sample(1 + seed % 6, random_state=seed).to_numpy():
        tile = np.rot90(cube.lines(line, line + TILE_LINES)[:, ::2, pixel : pixel + TILE_PIXELS], seed, (0, 2))
        along, across = ((np.arange(int(zoom * size)) / zoom).astype(int) for size in tile.shape[::2])
        tiles.append(gain * tile[along][:, :, across])
    table = table_of(sortline("extract", save(tmp_path / "some.hdr", np.dstack(tiles).astype(np.float32))))
    assert sorted(table["pixel"] // len(across)) == list(range(len(tiles)))


def test_several_cubes_are_named_and_marked_objects_are_told(sortline, tmp_path):
    save(tmp_path / "a.hdr", tray((6, 5, 10), (5, 30, 10), (30, 5, 10), (31, 30, 22)))
    save(tmp_path / "=b.hdr", tray((5, 5, 10), (30, 70, 10)))
    printed = sortline("extract", "a.hdr", "=b.hdr", "--picture", "p.png")
    table = table_of(printed)
    assert list(table) == ["line", "pixel", "area", "cube", "band_0", "band_1", "band_2", "band_3"]
    assert table["pixel"].tolist() == [9.5, 34.5, 9.5, 40.5, 9.5, 74.5]
    assert table["cube"].tolist() == ["a.hdr"] * 4 + ["'=b.hdr"] * 2
    assert "could not be split, so give no lab value to: 4\n" in printed.err
    assert "too long for one object, so give no lab value to: 6\n" in printed.err
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["p-1.png", "p-2.png"]


def test_references_give_reflectance(sortline, tmp_path):
    save(tmp_path / "a.hdr", tray((5, 5, 10)))
    save(tmp_path / "d.hdr", tray()), save(tmp_path / "w.hdr", tray() + 1000)
    table = table_of(sortline("extract", "a.hdr", "--dark", "d.hdr", "--white", "w.hdr"))
    np.testing.assert_allclose(table, [[9.5, 9.5, 100, 0.5, 0.6, 0.7, 0.8]], rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("short.hdr", "short.raw is truncated"),
        ("absurd.hdr", "`samples` must be a whole number from 1 to 16,384"),
        ("a.hdr --dark narrow.hdr --white a.hdr", "the dark reference has another shape"),
        ("a.hdr --dark empty.hdr --white empty.hdr", "is no brighter than the dark"),
        ("a.hdr empty.hdr", "empty.hdr: no objects stand out"),
        ("a.hdr other.hdr", "other.hdr: its bands differ"),
        ("a.hdr --band 1 --above 5000 --area-px 100", "no objects were found"),
        ("a.hdr --above 300", "need a band"),
        ("a.hdr --dust-px 0", "--dust-px: "),
        ("a.hdr --picture a.raw", "ends in .png"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_no_table(sortline, tmp_path, arguments, cause):
    seeds = tray((5, 5, 10))
    for name, lines in {"a": seeds, "empty": tray(), "narrow": seeds[..., 1:], "other": seeds[:, 1:]}.items():
        save(tmp_path / f"{name}.hdr", lines)
    save(tmp_path / "short.hdr", seeds)
    (tmp_path / "short.raw").write_bytes(seeds.tobytes()[:-1])
    save(tmp_path / "absurd.hdr", seeds, samples=10**12)
    printed = sortline("extract", *arguments.split(), status=2)
    assert cause in printed.err
    assert not printed.out


def test_streamed_through_the_processes_the_cube_gives_the_same_42(sortline, maize, truth, line_file, tmp_path):
    table = table_of(sortline("extract", maize))
    pd.concat([truth["oil_content"].rename("oil"), table], axis=1).to_csv(tmp_path / "lab.csv", index=False)
    sortline("calibrate", "lab.csv", "--target", "oil", "--method", "pls", "--out", "oil.cal", "--no-report")
    expected = table_of(sortline("predict", "oil.cal", "lab.csv"))
    camera = {"kind": "cube", "cube": str(maize), "camera": {"mm_per_line": 0.4, "mm_per_pixel": 0.2}}
    keys = SEEDS | {"calibrations": ["oil.cal"], "allow_unfit": True, "sensors": {"camera": camera}}
    keys |= {"grades": [{"name": "any", "outlet": "accept"}], "actuators": {"ejector": {"kind": "none"}}}
    changes = {"belt": {"speed_m_s": 0.1}, "outlets": {"reject": {"distance_mm": 300}}}
    line, found = read_line(line_file(merged(keys, changes))), []
    with Client(line.path) as client, Supervisor(line) as supervisor:
        while not client.ended:
            supervisor.check()
            found += [] if (block := client.receive(1)) is None else zip(block.rows, block.results, strict=True)
    oil_by_tile = {
        row["position"] // TILE_LINES * 7 + (row["left_mm"] + row["right_mm"]) / 0.4 // TILE_PIXELS: results[0, 0]
        for row, results in found
    }
    assert len(found) == 42
    np.testing.assert_allclose([oil_by_tile[tile] for tile in range(42)], expected["oil"], rtol=1e-5)
