"""The plots of the reports."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from ..axis import Axis
from ..manifest import Trait
from ..training.keeping import SUSPECT_RMSES
from ..upkeep.significance import ACTION_SEPS, WARNING_SEPS
from .canvas import AMBER, BLUE, INK, MOST_DRAWN_POINTS, MUTED, RED, dots, plot, short

Array = NDArray[np.float64]
AXIS_LABELS = {"nm": "Wavelength (nm)", "cm-1": "Wavenumber (cm⁻¹)", "index": "Band"}
DRAWN_SPECTRA = 120


@plot(5.6, 3.7)
def spectra(axes: Axes, axis: Axis, span: slice, rows: Array, signal: str | None) -> None:
    x, rows = axis.values[span], rows[:: -(-len(rows) // DRAWN_SPECTRA), span]
    rows = rows[np.argsort(rows.mean(axis=1))]
    colours = colormaps["viridis"](np.linspace(0.1, 0.8, len(rows)))
    lines = [np.column_stack([x, row]) for row in rows]
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.6, alpha=0.5, rasterized=True))
    axes.autoscale()
    axes.set(xlabel=AXIS_LABELS[axis.unit], ylabel=(signal or "signal").capitalize(), xlim=(x[0], x[-1]))


@plot(5.6, 3.7)
def distances(axes: Axes, shares: Array) -> None:
    t2, q = np.maximum(shares, 1e-3).T
    dots(axes, t2, q, shares.max(axis=1) > 1)
    axes.axvline(1, color=RED, lw=0.9, ls="--")
    axes.axhline(1, color=RED, lw=0.9, ls="--")
    axes.set(xscale="log", yscale="log", xlim=(t2.min() / 1.5, max(3, t2.max() * 1.5)))
    axes.set(ylim=(q.min() / 1.5, max(3, q.max() * 1.5)))
    axes.set(xlabel="T² over its limit (an extreme spectrum)", ylabel="Q over its limit (an unfamiliar shape)")
    for scale in axes.xaxis, axes.yaxis:
        scale.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        scale.set_minor_formatter(NullFormatter())


@plot(5.6, 4.2)
def agreement(axes: Axes, trait: Trait, measured: Array, estimated: Array) -> None:
    low, high = min(measured.min(), estimated.min()), max(measured.max(), estimated.max())
    ends = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    if half := trait.half_interval:
        axes.fill_between(ends, ends - half, ends + half, color=BLUE, alpha=0.1, lw=0, label="90 % interval")
    axes.plot(ends, ends, color=MUTED, lw=0.9, label="estimate = lab value")
    dots(axes, measured, estimated, _is_suspect(estimated - measured))
    axes.set(xlim=ends, ylim=ends, xlabel=_label("Measured", trait), ylabel=_label("Predicted", trait))
    axes.legend(loc="upper left")


@plot(5.6, 4.2)
def residuals(axes: Axes, trait: Trait, measured: Array, estimated: Array) -> None:
    errors = estimated - measured
    if half := trait.half_interval:
        axes.axhspan(-half, half, color=BLUE, alpha=0.1, lw=0)
    axes.axhline(0, color=MUTED, lw=0.9)
    dots(axes, estimated, errors, _is_suspect(errors))
    reach = 1.1 * np.abs(errors).max() or 1
    axes.set(ylim=(-reach, reach), xlabel=_label("Predicted", trait), ylabel="Predicted minus measured")


@plot(11.6, 2.5)
def wavelengths(axes: Axes, axis: Axis, span: slice, mean: Array, weights: Array) -> None:
    x, mean = axis.values[span], mean[span]
    axes.fill_between(x, weights, step="mid", color=BLUE, alpha=0.75, lw=0, label="influence")
    axes.plot(x, (mean - mean.min()) / (np.ptp(mean) or 1), color=AMBER, lw=1.3, label="mean spectrum, scaled")
    axes.set(xlim=axis.values[[0, -1]], ylim=(0, 1.05), yticks=[0, 0.5, 1], xlabel=AXIS_LABELS[axis.unit])
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderaxespad=0)


@plot(11.6, 3.2)
def control_chart(axes: Axes, errors: Array, sep: float, alarmed: Sequence[int]) -> None:
    order = np.arange(1, errors.size + 1)
    axes.axhline(0, color=MUTED, lw=0.9)
    for seps, colour, name in (WARNING_SEPS, AMBER, "warning"), (ACTION_SEPS, RED, "action"):
        axes.axhline(seps * sep, color=colour, lw=1, ls="--", label=f"{name} limit, ±{seps} RMSE claimed")
        axes.axhline(-seps * sep, color=colour, lw=1, ls="--")
    if errors.size <= MOST_DRAWN_POINTS:
        axes.plot(order, errors, color=INK, lw=0.5, alpha=0.35)
    dots(axes, order, errors, np.isin(order - 1, alarmed))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlim=(0, errors.size + 1), xlabel="Sample, in the table's order", ylabel="Predicted minus measured")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderaxespad=0)


def _is_suspect(errors: Array) -> NDArray[np.bool_]:
    return np.asarray(np.abs(errors) > SUSPECT_RMSES * np.sqrt(np.mean(errors**2)))


def _label(kind: str, trait: Trait) -> str:
    return f"{kind} {short(trait.name, 24)}" + f" ({short(trait.unit, 12)})" * bool(trait.unit)
