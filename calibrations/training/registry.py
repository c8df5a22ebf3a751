"""Finds a method by its name, which is that of its file."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from ..errors import InputError


class Registry:
    """The methods of one package. A file is imported only when asked for, so a heavy one costs the others nothing."""

    def __init__(self, package: str, kind: str) -> None:
        self._package, self._kind = package, kind

    def names(self) -> list[str]:
        modules = pkgutil.iter_modules(import_module(self._package).__path__)
        return sorted(module.name.replace("_", "-") for module in modules if not module.name.startswith("_"))

    def find(self, name: str, role: str) -> Any:
        """The class that the method's file exports as `role`, or None."""
        known = name.strip().lower().replace("_", "-")
        if known not in self.names():
            raise InputError(f"unknown {self._kind} {name!r}: use one of {', '.join(self.names())}")
        return getattr(import_module(f"{self._package}.{known.replace('-', '_')}"), role, None)


def configure(estimator: Any, name: str, settings: Mapping[str, object]) -> Any:
    """Sets parameters that a user wrote, each checked against the constructor's annotation."""
    known, hints = estimator.get_params(deep=False), get_type_hints(type(estimator).__init__, include_extras=True)
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"{name} has no setting {key!r}: it has {', '.join(known) or 'none'}")
        try:
            estimator.set_params(**{key: TypeAdapter(hints.get(key, Any)).validate_python(value)})
        except ValidationError as error:
            raise InputError(f"{name}, {key} = {value!r}: {error.errors()[0]['msg'].lower()}") from None
    return estimator
