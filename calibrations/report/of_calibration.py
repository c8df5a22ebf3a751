"""A calibration's report, made from its file alone."""

from typing import Any

from ..archive import fingerprint
from ..calibration import Calibration
from . import plots
from .influence import influence
from .page import render


def calibration_report(calibration: Calibration, title: str = "Calibration") -> str:
    evidence, span = calibration.require_evidence(), calibration.predictor().bands_read
    mean, sections = evidence.spectra.mean(axis=0), []
    for trait, held_out, weights in zip(calibration.traits, evidence.held_out, influence(calibration), strict=True):
        section: dict[str, Any] = {
            "trait": trait,
            "drawn": held_out.measured.size,
            "wavelengths": plots.wavelengths(calibration.axis, span, mean, weights),
        }
        if held_out.measured.size and not trait.classes:
            section["range"] = held_out.measured.min(), held_out.measured.max()
            section["agreement"] = plots.agreement(trait, held_out.measured, held_out.estimated)
            section["residuals"] = plots.residuals(trait, held_out.measured, held_out.estimated)
        sections.append(section)
    return render(
        "calibration.html",
        title=title,
        calibration=calibration,
        record=calibration.provenance,
        fingerprint=fingerprint(calibration),
        sections=sections,
        spectra=plots.spectra(calibration.axis, span, evidence.spectra, calibration.signal),
        distances=plots.distances(evidence.distances),
    )
