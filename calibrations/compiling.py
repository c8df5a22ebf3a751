"""How the kernels' inner functions are compiled."""

from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
FASTMATH = {"reassoc", "contract", "nsz"}


def helper(function: Function) -> Function:
    """Without reference counts, so that a slice costs nothing. A helper may allocate nothing."""
    return cast(Function, njit(fastmath=FASTMATH, error_model="numpy", _nrt=False)(function))  # type: ignore[call-overload]
