from tests.lines import assert_sound, last_json, sortline


def test_the_demo_ejects_wet_and_low_vigor_seed_through_the_real_processes():
    score = last_json(sortline("demo", "seeds", "--items", 250, "--json"))
    assert_sound(score, 250)
    assert set(score["by_outlet"]) == {"accept", "reject"}
    assert score["cross_validation"]["moisture_pct"]["rmse"] < 0.5
    assert score["as_graded"] > 125  # a busy machine may shed some, which the belt then accounts for
