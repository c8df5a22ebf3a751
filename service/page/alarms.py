"""The line's problems in an operator's words, each with what to do."""

import re
from typing import Any

# A part of the problem's text; what it means; what to do. The first match counts.
REMEDIES = (
    ("sink is silent", "The sorting program does not answer", "Stop the feed. Restart the line if it stays away."),
    ("sink has stopped", "The line has been stopped", "Start the line again before feeding it."),
    ("^starting", "The line is starting", "Hold the feed until this goes away."),
    ("^ledger", "Items are not being recorded", "Sorting goes on. Free some disk space, or call maintenance."),
    ("missing their gates", "Items are missing their gates", "Slow the belt or the feed. Check the computer's load."),
    ("grades were lost", "Grades were lost on the way", "Check the network cables. Sort the last items again."),
    ("cannot be placed|position is not known", "The belt's position is lost", "Check the encoder and its cable."),
    ("does not advance", "The encoder does not follow the belt", "Stop the feed. Check the encoder and its coupling."),
    ("no scans come", "A sensor is not being triggered", "Stop the feed. Check its trigger and the trigger's cable."),
    ("different grade rules", "The lanes sort by different rules", "Set the cut points again."),
    ("did not confirm a pulse", "A gate did not confirm", "Check the output module, its cable and its power."),
    ("^actuator .*(not connected yet|its queue)", "The gates are being connected", "Hold the feed a few seconds."),
    ("^actuator .*heartbeat", "The PLC's program has stopped", "Put the PLC back in RUN."),
    ("^actuator", "The gates cannot be reached", "Stop the feed. Check the power and cable of the PLC or module."),
    ("worker is silent", "A sensor's grading has stopped", "Stop the feed. Restart the line if it stays away."),
    ("driver is silent|has not described", "A sensor sends nothing", "Check its power and cable, then its driver."),
    ("taking references", "References are being taken", "Hold the feed until this goes away."),
    ("warming up", "The lamp is warming up", "Wait, then take dark and white references."),
    ("shutter or tile", "The shutter or white tile is stuck", "Stop the feed, and clear the sensor's view."),
    ("references are too old|no valid .* reference", "References are due", "Take dark, then white, under References."),
    ("lamp", "The lamp is failing", "Clean the window or change the lamp, then take references."),
    ("too late to", "Grading is falling behind", "Slow the feed. Close other programs on this computer."),
    ("nozzles could not clear", "Some seed passed unseen", "Sort the last seed again. Check the camera's cable."),
    ("scans were lost", "Scans were lost", "Check the sensor's cable, and the computer's load."),
    ("PLC", "A sensor cannot read the belt's count", "Check the PLC's power and cable."),
    (r"\.cal: |descriptor is refused", "A sensor is set up wrongly", "Roll a new calibration back, or get help."),
    ("^sensor", "A sensor has a fault", "Stop the feed. Check its power and cable."),
    ("", "The line has a fault", "Stop the feed, and call maintenance."),
)  # fmt: skip
# By an item's status or outcome: its name in the pack-out, and what to do about a lane that has many.
REASONS = {
    "outlier": ("odd spectrum", "Clean the window, and check that the calibration suits this lot."),
    "not_finite": ("unreadable scan", "Take references again."),
    "flat": ("flat scan", "Check the lamp and the fibre."),
    "saturated": ("too bright", "Shorten the exposure, then take references."),
    "dark": ("too dark", "Check the lamp, and clean the window."),
    "gap": ("scans lost", "Check the trigger and the sensor's cable."),
    "stale_reference": ("old references", "Take references again."),
    "too_old": ("read too late", "Slow the feed."),
    "unsuitable": ("wrong calibration", "Roll the calibration back."),
    "double": ("touching", "Thin the feed."),
    "cut": ("partly seen", "Keep the feed away from the belt's edges."),
    "late": ("too late", "Slow the belt. Check the computer's load."),
    "valve_limit": ("valves at their limit", "Thin the feed."),
    "failed": ("gate did not confirm", "Check the output module."),
    "untracked": ("position unknown", "Check the encoder."),
    "stopped": ("line stopped", "Sort these items again."),
    "repeat": ("seen twice", "Check the trigger."),
}
NAMED_LANES = 8


def reason_in_words(reason: str) -> tuple[str, str]:
    return REASONS.get(reason, (reason.replace("_", " "), "Call maintenance."))


def alarms_of(problems: list[str]) -> list[dict[str, Any]]:
    """Problems with one remedy make one alarm, however many sensors have them."""
    found: dict[tuple[str, str], list[str]] = {}
    for problem in problems:
        title, remedy = next((title, remedy) for part, title, remedy in REMEDIES if re.search(part, problem))
        found.setdefault((title, remedy), []).append(problem)
    return [
        {
            "title": title,
            "remedy": remedy,
            "detail": each[0] + f", and {len(each) - 1} more" * (len(each) > 1),
            "stops": not each[0].startswith("ledger"),
        }
        for (title, remedy), each in found.items()
    ]


def lane_alarm(reason: str, lanes: list[int]) -> dict[str, Any]:
    words, remedy = reason_in_words(reason)
    more = len(lanes) - NAMED_LANES
    named = ", ".join(map(str, lanes[:NAMED_LANES])) + f" and {more} more" * (more > 0)
    title = f"Lane{'s' * (len(lanes) > 1)} {named}: many items unsorted"
    return {"title": title, "remedy": remedy, "detail": words, "stops": False}
