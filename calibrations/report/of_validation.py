"""The report of a check against new lab values."""

from typing import Any

from ..archive import fingerprint
from ..upkeep.result import Validation
from ..wording import FINDINGS
from . import plots
from .page import render


def validation_report(validation: Validation, title: str = "Validation") -> str:
    sections = []
    for result in validation.traits:
        section: dict[str, Any] = {"result": result}
        if result.chart_sep is not None:
            (measured, estimated), rows = result.means, result.held_out
            alarmed = [at for places in (result.alarms or {}).values() for at in places]
            section["chart"] = plots.control_chart(estimated - measured, result.chart_sep, alarmed)
            section["agreement"] = plots.agreement(result.trait, rows.measured, rows.estimated)
            section["residuals"] = plots.residuals(result.trait, rows.measured, rows.estimated)
        sections.append(section)
    name = fingerprint(validation.calibration)
    return render(
        "validation.html", title=title, validation=validation, fingerprint=name, sections=sections, NAMES=FINDINGS
    )
