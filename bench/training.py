"""PLS cross-validation against ikpls, selectors against nirs4all-methods, and SPA against plain NumPy.

The tables are simulated tomatoes from a fresh seed.
"""

import io
from contextlib import redirect_stdout
from functools import partial

import numpy as np
from ikpls.fast_cross_validation.numpy import PLS
from n4m.feature_selection.wrapper import CARS, GA, SCARS
from sklearn.cross_decomposition import PLSRegression
from sklearn.metrics import root_mean_squared_error

from sortline.calibrations.training.pls_kernel import CrossValidation
from sortline.calibrations.training.selectors import selector
from sortline.calibrations.training.selectors._projections import projection_chains
from sortline.drivers.simulator.tomato import Tomatoes

from .timing import seconds_per_call

ROWS, BANDS, TEST_ROWS = 282, 1845, 1000
COMPONENTS, FOLDS, TABLES = 10, 5, 5
CHAIN, TIMED_STARTS = 80, 6


def tomatoes(rows: int, bands: int) -> tuple[np.ndarray, np.ndarray]:
    spectra, values = Tomatoes(int(np.random.default_rng().integers(2**31)), bands).lab_samples(rows)
    return spectra, values[:, 0].copy()


def cross_validation() -> dict[str, float]:
    """RMSECV for 1 to 20 components. The faster of ikpls's two algorithms counts."""
    x, y = tomatoes(8000, 281)
    folds = np.random.default_rng().permutation(len(y)) % 10

    def peer(algorithm: int) -> np.ndarray:
        with redirect_stdout(io.StringIO()):
            squares = PLS(algorithm, scale_X=False, scale_Y=False, copy=False).cross_validate(
                x, y, 20, folds, lambda true, found: ((found - true) ** 2).sum(axis=(1, 2)), n_jobs=1, verbose=0
            )
        return np.sqrt(sum(squares.values()) / len(y))

    def ours() -> np.ndarray:
        return CrossValidation(x, y, folds).errors(20)

    for algorithm in 1, 2:
        np.testing.assert_allclose(ours(), peer(algorithm), rtol=1e-4)
    seconds = seconds_per_call({"ours": ours, "first": partial(peer, 1), "second": partial(peer, 2)}, rounds=7)
    peer_s = min(seconds["first"], seconds["second"])
    return {"pls_cv_vs_ikpls": peer_s / seconds["ours"], "pls_cv_ms": 1e3 * seconds["ours"], "ikpls_ms": 1e3 * peer_s}


def error_on_new_rows(estimator, x: np.ndarray, y: np.ndarray) -> float:
    """Of PLS on the wavelengths chosen, with its components set by cross-validation on the training rows."""
    x = estimator.fit(x[:ROWS], y[:ROWS]).transform(x)
    count = int(CrossValidation(x[:ROWS], y[:ROWS], np.arange(ROWS) % FOLDS).errors(COMPONENTS).argmin()) + 1
    model = PLSRegression(count, scale=False).fit(x[:ROWS], y[:ROWS])
    return root_mean_squared_error(y[ROWS:], model.predict(x[ROWS:]))


def selectors() -> dict[str, float]:
    """The peer's SCARS makes one Monte Carlo fit a round, and has no setting for more. Ours makes its default ten."""
    ours = partial(selector, components=COMPONENTS, folds=FOLDS, min_bands=COMPONENTS)
    shared = {"n_components": COMPONENTS, "n_folds": FOLDS, "min_features": COMPONENTS}
    pairs = {
        "cars": (ours("cars", rounds=50), CARS(n_iterations=50, **shared)),
        "scars": (ours("scars", rounds=50, sample_share=0.8), SCARS(n_iterations=50, sample_fraction=0.8, **shared)),
        "ga": (
            ours("ga", generations=30, population=40, mutation=0.05, max_bands=100),
            GA(n_generations=30, population_size=40, mutation_rate=0.05, max_features=100, **shared),
        ),
    }
    tables = [tomatoes(ROWS + TEST_ROWS, BANDS) for _ in range(TABLES)]
    x, y = (part[:ROWS] for part in tables[0])
    figures = {}
    for name, pair in pairs.items():
        error, peer_error = (np.mean([error_on_new_rows(side, *table) for table in tables]) for side in pair)
        if error > 1.05 * peer_error:
            raise AssertionError(f"{name}'s test error is {error:.4f}, over 5 % above the peer's {peer_error:.4f}")
        seconds = seconds_per_call({"ours": partial(pair[0].fit, x, y), "peer": partial(pair[1].fit, x, y)}, rounds=5)
        figures[f"{name}_vs_n4m"] = seconds["peer"] / seconds["ours"]
        figures[f"{name}_error_vs_n4m"] = float(error / peer_error)
        figures[f"{name}_ms"] = 1e3 * seconds["ours"]
    return {"selectors_vs_n4m": min(figures[f"{name}_vs_n4m"] for name in pairs)} | figures


def plain_chain(centred: np.ndarray, start: int, length: int) -> list[int]:
    left, chain = centred.copy(), [start]
    while len(chain) < length:
        last = left[:, chain[-1]]
        left -= np.outer(last, last @ left / (last @ last))
        chain.append(int(np.einsum("ij,ij->j", left, left).argmax()))
    return chain


def spa() -> dict[str, float]:
    """Every start costs plain NumPy the same, and all would take minutes: a few are timed, and scaled up."""
    x, y = tomatoes(ROWS, BANDS)
    starts = np.random.default_rng().choice(BANDS, TIMED_STARTS, replace=False)

    def ours() -> np.ndarray:
        return projection_chains((x - x.mean(axis=0)).T, y[:, None], CHAIN)[0]

    def plain() -> list[list[int]]:
        centred = x - x.mean(axis=0)
        return [plain_chain(centred, start, CHAIN) for start in starts]

    np.testing.assert_array_equal(ours()[starts], plain())
    whole = partial(selector("spasa", length=CHAIN).fit, x, y)
    seconds = seconds_per_call({"ours": ours, "plain": plain, "whole": whole}, rounds=3)
    return {
        "spa_vs_numpy": seconds["plain"] * BANDS / TIMED_STARTS / seconds["ours"],
        "spa_chains_ms": 1e3 * seconds["ours"],
        "spasa_ms": 1e3 * seconds["whole"],
    }


def run() -> dict[str, float]:
    return cross_validation() | selectors() | spa()
