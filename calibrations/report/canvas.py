"""The look of every plot, and its way into a page."""

import io
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

Arguments = ParamSpec("Arguments")
INK, MUTED, GRID, BLUE, AMBER, RED = "#1d2733", "#66717e", "#e7eaee", "#20639b", "#c98200", "#c0392b"
MOST_DRAWN_POINTS = 600  # more become one picture, which stays small
STYLE: Any = {
    "svg.fonttype": "none",  # the browser sets the text, so that any script shows
    "svg.hashsalt": "sortline",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b9c0c8",
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}


def plot(
    width_in: float, height_in: float
) -> Callable[[Callable[Concatenate[Axes, Arguments], None]], Callable[Arguments, Markup]]:
    """Turns a function that draws on axes into one that gives SVG."""

    def decorate(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, Markup]:
        @wraps(draw)
        def as_svg(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Markup:
            with matplotlib.rc_context(STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                figure, text = Figure((width_in, height_in), layout="constrained"), io.StringIO()
                draw(figure.subplots(), *arguments, **keywords)
                figure.savefig(
                    text, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
                )
            return Markup("<svg" + text.getvalue().partition("<svg")[2])

        return as_svg

    return decorate


def dots(axes: Axes, x: NDArray[Any], y: NDArray[Any], flagged: NDArray[Any]) -> None:
    many = x.size > MOST_DRAWN_POINTS
    for rows, colour, alpha in (~flagged, BLUE, 0.25 if many else 0.6), (flagged, RED, 0.85):
        axes.plot(x[rows], y[rows], "o", ms=3 if many else 4.5, mew=0, color=colour, alpha=alpha, rasterized=many)


def short(text: str, most: int = 40) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
