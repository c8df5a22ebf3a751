"""Models, one a file. A file's name, with `-` for `_`, is its name in a recipe. Those starting with `_` are shared.

A file exports `REGRESSOR`, `CLASSIFIER` or both: scikit-learn estimators with `fit(X, y, groups=None)`, and with
`random_state` if they are random. Once fitted they have:

- `predict`, and for classes `predict_proba` and `classes_`;
- `summary_`: what was chosen, in a few words;
- `export(graph, chain)`: adds ONNX nodes that give (rows, 1) values or (rows, len(classes_)) probabilities from the
  features that the chain produces, and returns the last one's name;
- optionally `held_out_error_`: the mean squared error of their own cross-validation, which then serves to choose the
  preprocessing as well.

A model whose `fit` takes `pretrain=(X, y)` is given the table of `--pretrain`, preprocessed like the other.
"""

from typing import Any

from ...errors import InputError
from ..registry import Registry, configure

MODELS = Registry(__name__, "model")


def regressor(name: str, /, **settings: object) -> Any:
    if (kind := MODELS.find(name, "REGRESSOR")) is None:
        raise InputError(f"the model {name} predicts classes, not quantities: add --classes, or choose another")
    return configure(kind(), name, settings)


def classifier(name: str, /, **settings: object) -> Any:
    if (kind := MODELS.find(name, "CLASSIFIER")) is None:
        raise InputError(f"the model {name} predicts quantities, not classes: leave out --classes, or choose another")
    return configure(kind(), name, settings)
