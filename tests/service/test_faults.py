from sortline.service.faults.injector import KINDS
from tests.lines import assert_sound, last_json, sortline


def test_a_line_comes_through_every_kind_of_fault_with_no_item_missorted(line_file):
    path = line_file(default_outlet="B", unactuated_outlet="end")
    score = last_json(sortline("commission", path, "--faults", "--seed", 3, "--json"))
    assert_sound(score, score["fed"])
    assert (score["faults_injected"], set(score["recovery_s"])) == (len(KINDS), set(KINDS))
    assert score["escaped"]["line_down"] > 0 and score["as_graded"] > 0
    assert len(score["health_drops_ms"]) >= 1
