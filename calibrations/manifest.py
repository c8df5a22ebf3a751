"""What a calibration says about itself: the JSON part of its file."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from .axis import Unit
from .matching import Signal
from .wording import score

FORMAT_VERSION = 1
MAX_TRAITS = 32

Verdict = Literal["fit", "screening", "unfit", "unvalidated"]
VERDICT_WORDS: dict[Verdict, str] = {
    "fit": "fit for sorting",
    "screening": "fit for rough screening only",
    "unfit": "unfit for sorting",
    "unvalidated": "not validated",
}
VERDICT_BARS = {"rpd": (1.4, 2.5), "kappa": (0.4, 0.8)}  # the least for screening, and for sorting
QUOTED_STAGES = ("transfer", "correction", "cross_validation", "prediction")  # the first that a trait has counts


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Trait(_Part):
    name: str
    unit: str = ""
    classes: tuple[str, ...] = ()  # empty for a quantity
    method: str  # as it was asked for
    model: str  # what the method settled on, in words
    samples: int
    half_interval: float | None = None  # of a quantity's 90 % interval; None if its error is unknown
    tolerance: Annotated[float, Field(ge=0)]  # how far the exported model may be from the trained one
    figures: dict[str, JsonValue]

    @property
    def quoted_figures(self) -> dict[str, Any]:
        """Those to judge it by: measured on held-out samples, since its last change."""
        found = next((self.figures[stage] for stage in QUOTED_STAGES if stage in self.figures), None)
        return found if isinstance(found, dict) else {}

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.quoted_figures)


def verdict_of(figures: dict[str, Any]) -> Verdict:
    for name, (screening, sorting) in VERDICT_BARS.items():
        if isinstance(value := figures.get(name), float | int):
            return "fit" if value >= sorting else "screening" if value >= screening else "unfit"
    return "unvalidated"


def verdict_in_words(figures: dict[str, Any]) -> str:
    """Such as "fit for sorting: RPD 3.10 reaches 2.5"."""
    verdict, name = verdict_of(figures), "kappa" if "kappa" in figures else "rpd"
    if verdict == "unvalidated":
        return f"{VERDICT_WORDS[verdict]}: no lab values have measured its error"
    screening, sorting = VERDICT_BARS[name]
    reason = {
        "fit": f"reaches the {sorting} that sorting needs",
        "screening": f"is under the {sorting} that sorting needs",
        "unfit": f"is under the {screening} that even rough screening needs",
    }[verdict]
    return f"{VERDICT_WORDS[verdict]}: {'RPD' if name == 'rpd' else name} {score(figures[name])} {reason}"


class Limits(_Part):
    t2: float
    q: float


class ViewEntry(_Part):
    steps: Annotated[tuple[str, ...], Field(max_length=64)]
    limits: Limits | None


class Manifest(_Part):
    format_version: int
    traits: Annotated[tuple[Trait, ...], Field(min_length=1, max_length=MAX_TRAITS)]
    axis: tuple[float, ...]
    axis_unit: Unit
    signal: Signal | None
    precision: Literal["float32", "float64"]
    views: Annotated[tuple[ViewEntry, ...], Field(min_length=1, max_length=256)]
    provenance: dict[str, JsonValue]
    evidence: bool = False
