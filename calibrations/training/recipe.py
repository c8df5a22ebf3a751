"""A recipe: preprocessing, selectors and a model, read from TOML or taken from a scikit-learn pipeline."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline

from ..errors import InputError
from .auto.search import Auto
from .models import MODELS, classifier, regressor
from .preprocessing import Preprocess
from .registry import configure
from .selectors import selector

FOLDER = Path(__file__).with_name("recipes")
MAX_FILE_BYTES = 1 << 16
BARE_MODEL_PREPROCESS = "snv,savgol:auto:2:1"


@dataclass(frozen=True)
class Recipe:
    """Its estimators are never fitted: each fit takes clones."""

    name: str
    model: Any
    preprocess: tuple[str, ...] = ("none",)  # cross-validation chooses one
    selectors: tuple[Any, ...] = ()
    remove_outliers: bool = False
    average_scans: bool = False
    route: str | None = None  # the column whose classes each get a model
    router: Any = None  # the classifier that learns that column; by default PLS-DA
    outer_folds: int = 10

    def overridden(self, preprocess: str | None, crop: str, route: str | None, **given: float | None) -> "Recipe":
        """`given` holds settings of the model. None leaves one as it is."""
        if self.router is not None and not (route or self.route):
            raise InputError(f'{self.name}: it has a router, but no column to learn. Add route = "COL", or --route')
        candidates = self.preprocess if preprocess is None else (preprocess,)
        settings = {name: value for name, value in given.items() if value is not None}
        return replace(
            self,
            preprocess=tuple(",".join(filter(None, (crop, steps))) for steps in candidates),
            model=configure(clone(self.model), f"the model of {self.name}", settings),
            route=route or self.route,
        )


class _Estimator(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}


class _RecipeFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    preprocess: str | Annotated[list[str], Field(min_length=1, max_length=32)] = "none"
    remove_outliers: bool = False
    average_scans: bool = False
    outer_folds: Annotated[int, Field(ge=3, le=20)] = 10
    route: str | None = None
    select: Annotated[list[_Estimator], Field(max_length=8)] = []
    model: _Estimator
    router: _Estimator | None = None


def recipe_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def as_recipe(method: Any, classes: bool) -> Recipe:
    """From a recipe's or a model's name, a TOML file, a pipeline or a lone model."""
    if not isinstance(method, str | Path):
        return _from_pipeline(method, classes)
    if Path(method).suffix.lower() == ".toml":
        return read_recipe(Path(method), classes)
    name = str(method).strip().lower().replace("_", "-")
    if name == "auto":
        return Recipe(name, Auto(), outer_folds=5)
    if name in recipe_names():
        return replace(read_recipe(FOLDER / f"{name}.toml", classes, f"the method {name}"), name=name)
    if name in MODELS.names():
        return Recipe(name, (classifier if classes else regressor)(name), (BARE_MODEL_PREPROCESS,))
    raise InputError(
        f"unknown method {str(method)!r}: use auto, a recipe ({', '.join(recipe_names())}), "
        f"a model ({', '.join(MODELS.names())}) or a .toml file"
    )


def read_recipe(path: Path, classes: bool, place: str | None = None) -> Recipe:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"a recipe may have {MAX_FILE_BYTES >> 10} kB")
        file = _RecipeFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        return Recipe(
            path.name,
            (classifier if classes else regressor)(file.model.name, **file.model.settings),
            (file.preprocess,) if isinstance(file.preprocess, str) else tuple(file.preprocess),
            tuple(selector(entry.name, **entry.settings) for entry in file.select),
            file.remove_outliers,
            file.average_scans,
            file.route,
            file.router and classifier(file.router.name, **file.router.settings),
            file.outer_folds,
        )
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
        if first["type"] == "extra_forbidden":
            problem = f"unknown key {first['loc'][0]!r}: use {', '.join(_RecipeFile.model_fields)}"
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        problem = f"this is not TOML saved as UTF-8: {error}"
    except InputError as error:
        problem = str(error)
    raise InputError(f"{place or path}: {problem}")


def _from_pipeline(method: Any, classes: bool) -> Recipe:
    *earlier, model = [step for _, step in method.steps] if isinstance(method, Pipeline) else [method]
    if not hasattr(model, "export"):
        raise InputError(
            f"{type(model).__name__} cannot be exported: end the pipeline with one of sortline's models "
            f"({', '.join(MODELS.names())}), or convert it to ONNX and use `sortline import`"
        )
    if is_classifier(model) != classes:
        raise InputError(f"{type(model).__name__} does not predict {'classes' if classes else 'quantities'}")
    steps: list[str] = []
    selectors = []
    for step in earlier:
        if isinstance(step, SelectorMixin):
            selectors.append(step)
        elif isinstance(step, Preprocess) and not selectors:
            steps.append(step.steps)
        elif step not in (None, "passthrough"):
            raise InputError(
                f"{type(step).__name__} cannot stand there: a pipeline holds Preprocess, then selectors, then a model"
            )
    return Recipe("pipeline", model, (",".join(steps) or "none",), tuple(selectors))
