"""Training runs on one thread."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from threadpoolctl import threadpool_limits

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def on_one_thread(work: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Its matrices are small. BLAS threads spin between calls, which on a busy host is over ten times slower."""

    @wraps(work)
    def limited(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with threadpool_limits(1):
            return work(*arguments, **options)

    return limited
