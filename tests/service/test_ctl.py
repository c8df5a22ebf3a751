"""Changes to a running line."""

import json
from dataclasses import replace

import msgpack
import numpy as np
import pytest
import tomli_w
import zmq

from sortline.calibrations.archive import fingerprint, save
from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.training import calibrate
from sortline.service import wire
from sortline.service.client import Client
from sortline.service.control import ask
from sortline.service.linefile.reading import read_line
from sortline.service.programs import Programs
from sortline.service.sockets import endpoint, open_socket
from sortline.service.stages.program import Loaded, fingerprints
from sortline.service.supervisor import Supervisor
from tests.lines import assert_sound
from tests.peers import wait_for

SWEET_FROM_9 = [
    {"name": "sweet", "outlet": "A", "when": {"ssc": {"min": 9}}},
    {"name": "rest", "outlet": "B", "when": {"ssc": {"below": 9}}},
]


@pytest.fixture
def candidate(tomatoes, tmp_path):
    """It reads 1 Brix high."""
    table = tomatoes(150)
    table = replace(table, columns=table.columns | {"ssc": table.numbers("ssc") + 1})
    options = {"signal": "absorbance", "method": "pls", "preprocess": "snv,savgol:9:2:1"}
    save(calibration := calibrate(table, ["ssc", "vitc"], **options), tmp_path / "high.cal")
    far = replace(table, axis=Axis(table.axis.values + 400))
    save(calibrate(far, ["ssc", "vitc"], **options), tmp_path / "far.cal")
    save(calibrate(table, "ssc", **options), tmp_path / "ssc.cal")
    return fingerprint(calibration)


def test_a_running_line_takes_changes_between_items_and_keeps_them(
    line_file, calibration, candidate, sortline, tmp_path
):
    path = line_file(sensors={"second": {"kind": "simulator", "bands": 128, "scans_per_item": 3}})
    line, live, items = read_line(path), fingerprint(calibration), []
    (tmp_path / "rules.toml").write_text(tomli_w.dumps({"grades": SWEET_FROM_9}))
    (tmp_path / "gap.toml").write_text(tomli_w.dumps({"grades": SWEET_FROM_9[:1]}))
    (tmp_path / "cut.cal").write_bytes((tmp_path / "high.cal").read_bytes()[:-99])

    def ctl(*arguments, status=0):
        return sortline("ctl", path, *arguments, status=status)

    def graded_with(**wanted):
        def found():
            while client.wait(0):
                items.extend(block.items() if (block := client.receive(0)) else ())
            return [
                item for item in items[-9:] if wanted.items() <= item.items() and item["grade"] and item["lane"] < 5
            ]

        return wait_for(found)[-1]

    assert "does not answer" in ctl("lot", "x", status=2).err
    with Client(path) as client, Supervisor(line) as supervisor:
        graded_with(calibrations=[live], lot="")
        for arguments, cause in (
            (["calibration", "cut.cal"], "cut.cal: damaged"),
            (["calibration", "far.cal"], "do not cover"),
            (["shadow", "far.cal"], "do not cover"),
            (["calibration", "ssc.cal"], "no calibration gives 'vitc'"),
            (["rules", "gap.toml"], "none takes ssc below 9"),
            (["promote"], "there is no shadow"),
            (["rollback"], "there is no earlier"),
            (["lot", "two\nlines"], "lot"),
        ):
            assert cause in (message := ctl(*arguments, status=2).err) and "Nothing was changed" in message
        with open_socket(zmq.DEALER, endpoint(line, "worker.nir", "control"), bind=False, queue=9) as stranger:
            for parts in [b"no envelope"], [b"", b"\xc1"], [b"", msgpack.packb({"verb": "commit"})]:
                stranger.send_multipart(parts)
            assert all("error" in msgpack.unpackb(stranger.recv_multipart()[1]) for _ in range(2))

        (copy := tmp_path / "copy/line.toml").parent.mkdir()
        copy.write_text(path.read_text())
        assert "Use that file" in sortline("ctl", copy, "lot", "x", status=2).err
        ctl("lot", "=Grower <7>")
        ctl("shadow", "high.cal")
        wait_for(lambda: "ssc (shadow)" in graded_with(lot="=Grower <7>", calibrations=[live])["estimates"])
        estimates = graded_with()["estimates"]
        assert estimates["ssc (shadow)"] - estimates["ssc"] == pytest.approx(1, abs=0.01)
        compared = ask(line, "worker.nir", "status")["comparison"]
        assert compared["differences"]["ssc"]["mean"] == pytest.approx(1, abs=0.01)
        assert "high.cal" in ctl("promote").out
        edited = path.read_text()
        path.write_text(
            edited.replace("min = 25", "min = 26").replace("below = 25", "below = 26")
        )  # an older edit, never reloaded, must not undo the change
        ctl("rules", "rules.toml")
        rules = ask(line, "worker.nir", "status")["rules"]
        graded_with(calibrations=[candidate], rules=rules)
        for lane in range(1, 6):  # none was lost or repeated at a change
            numbers = [item["item"] for item in items if item["lane"] == lane]
            assert numbers == sorted(set(numbers))
        assert not client.lost and "gap" not in {item["status"] for item in items}

        supervisor.processes["worker.nir"].kill()
        supervisor.processes["worker.nir"].wait()
        assert "Nothing was changed" in ctl("rollback", status=2).err
        supervisor.start("worker.nir")
        kept = wait_for(lambda: (found := ask(line, "worker.nir", "status"))["previous"] and found)
        assert (kept["lot"], kept["rules"], kept["calibrations"][0]["fingerprint"]) == ("=Grower <7>", rules, candidate)
        items.clear()
        graded_with(calibrations=[candidate], rules=rules)
        ctl("rollback")
        graded_with(calibrations=[live], rules=rules)
        ctl("reload")
        assert graded_with(rules=ask(line, "worker.nir", "status")["rules"])["grade"] in ("premium", "plain")
        line_file(sensors={"second": {"kind": "simulator", "bands": 128, "scans_per_item": 3}}, belt={"speed_m_s": 0.9})
        assert "a change to belt needs a restart" in ctl("reload", status=2).err
        history = ask(line, "worker.second", "history")["changes"]
        assert [change["what"].split()[0] for change in history] == [
            *("first", "lot", "shadow", "promotion", "new", "rollback", "reload")
        ]

        replayed = ask(line, "sink", "replay", seq=0)["messages"]
        blocks = [wire.decode([wire.OUTCOMES, *parts]) for parts in replayed]
        assert [block.header["seq"] for block in blocks] == list(range(len(blocks))) != []
    assert_sound(supervisor.score, supervisor.score["fed"])


def test_after_a_restart_only_the_edited_part_of_the_line_file_overrules_a_change(line_file, candidate, tmp_path):
    programs = Programs(read_line(line_file()), "nir")
    program, _ = programs.at_start()
    program = replace(program, lot="7", calibrations=(Loaded.read(tmp_path / "high.cal"),))
    programs.write_draft(program, stored := programs.record(program, "a", "test", "swap"))
    programs.keep_draft(stored)
    (tmp_path / "high.cal").unlink()

    program, _ = Programs(read_line(line_file(grades=SWEET_FROM_9)), "nir").at_start()
    assert (program.lot, fingerprints(program.calibrations), program.grades[0].name) == ("7", [candidate], "sweet")
    program, _ = Programs(read_line(line_file(grades=SWEET_FROM_9, calibrations=["ssc.cal"])), "nir").at_start()
    assert (program.calibrations[0].name, fingerprints(program.previous)) == ("ssc.cal", [candidate])

    path = tmp_path / "line.state/program.nir.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="Delete it to sort by the line file alone"):
        Programs(read_line(line_file()), "nir").at_start()


def test_a_line_runs_before_it_has_a_calibration(line_file):
    from bench.simulated_time import SimulatedLine

    path = line_file(calibrations=[], grades=[{"name": "all", "outlet": "B"}], sensors={"nir": {"items": 50}})
    score = SimulatedLine(read_line(path)).run()
    assert (score["as_graded"], score["by_outlet"]) == (50, {"B": 50})
    assert np.isclose(score["true_grade_share"], 1)
