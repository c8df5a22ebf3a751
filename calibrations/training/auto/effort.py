"""How much the search does at each effort."""

from dataclasses import dataclass

_FIRST, _SECOND = "savgol:auto:2:1", "savgol:auto:2:2"
_FEW = ("none", _FIRST, f"{_FIRST},snv")
_USUAL = (*_FEW, "snv", _SECOND, f"{_SECOND},snv", "detrend,snv", f"absorbance,{_FIRST}")
_MANY = (*_USUAL, "absorbance", "absorbance,snv", f"snv,{_FIRST}", "savgol:5:2:1", "savgol:31:2:1", "savgol:31:2:2")


@dataclass(frozen=True)
class Effort:
    preprocessings: tuple[str, ...]
    evaluations: int  # of the marginal likelihood, for each tuning
    tuning_rows: int
    centres: int
    direct_rows: int  # a larger table is first screened
    screening_rows: int
    finalists: int  # the processes that pass the screening of a table just too large; fewer of a larger one


EFFORTS = {
    1: Effort(_FEW, 12, 300, 500, 300, 150, 3),
    2: Effort(_USUAL, 22, 650, 1500, 450, 180, 7),
    3: Effort(_MANY, 50, 1500, 3000, 1000, 600, 16),
}
