"""Wavelength selectors, one a file. A file's name, with `-` for `_`, is its name in a recipe.

A file exports `ESTIMATOR`: a scikit-learn `SelectorMixin` with `fit(X, y, groups=None)`, where y is (rows,) values or
(rows, classes) one-hot, and with `random_state` if it is random. Files that start with `_` are shared code.
"""

from typing import Any

from ..registry import Registry, configure

SELECTORS = Registry(__name__, "selector")


def selector(name: str, /, **settings: object) -> Any:
    return configure(SELECTORS.find(name, "ESTIMATOR")(), name, settings)
