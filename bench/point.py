"""One calibration in one thread, against a chemotools and scikit-learn pipeline and against a plain ONNX graph."""

from itertools import cycle

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sortline.calibrations.runtime import open_session

from .point_model import BANDS, WINDOW, fastest_peer, fitted
from .timing import seconds_per_call

BLOCK = 256


def plain_graph(calibration, pipeline) -> bytes:
    """SNV, the derivative, PLS, T² and Q as ordinary float32 nodes, with nothing folded."""
    (view,) = calibration.views
    _, derivative, centre = (step.array for step in view.chain.steps)
    half, pls = WINDOW // 2, pipeline[-1]
    floats = {
        "taps": derivative[half][None, None],
        "head_matrix": derivative[:half].T,
        "tail_matrix": derivative[half + 1 :].T,
        "centre": centre,
        "weights": pls.coef_.T,
        "intercept": pls.intercept_,
        "basis": view.guard.basis.T,
        "inverse_variances": 1 / view.guard.variances[:, None],
        "ones": np.ones(BANDS),
    }
    integers = {"zero": [0], "one": [1], "window": [WINDOW], "last_window": [BANDS - WINDOW], "bands": [BANDS]}
    node = helper.make_node
    nodes = [
        node("LayerNormalization", ["x", "ones"], ["snv"], epsilon=0.0),
        node("Unsqueeze", ["snv", "one"], ["channel"]),
        node("Conv", ["channel", "taps"], ["convolved"]),
        node("Squeeze", ["convolved", "one"], ["middle"]),
        node("Slice", ["snv", "zero", "window", "one"], ["first"]),
        node("Slice", ["snv", "last_window", "bands", "one"], ["last"]),
        node("MatMul", ["first", "head_matrix"], ["head"]),
        node("MatMul", ["last", "tail_matrix"], ["tail"]),
        node("Concat", ["head", "middle", "tail"], ["derived"], axis=1),
        node("Sub", ["derived", "centre"], ["centred"]),
        node("Gemm", ["centred", "weights", "intercept"], ["estimate"]),
        node("MatMul", ["centred", "basis"], ["scores"]),
        node("Mul", ["scores", "scores"], ["squares"]),
        node("MatMul", ["squares", "inverse_variances"], ["t2"]),
        node("ReduceSumSquare", ["centred", "one"], ["total"]),
        node("ReduceSum", ["squares", "one"], ["explained"]),
        node("Sub", ["total", "explained"], ["q"]),
    ]
    constants = [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in floats.items()]
    constants += [numpy_helper.from_array(np.array(value), name) for name, value in integers.items()]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", BANDS])]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", 1]) for name in ("estimate", "t2", "q")]
    graph = helper.make_graph(nodes, "plain", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10).SerializeToString()


def run() -> dict[str, float]:
    calibration, pipeline, spectra = fitted(8 * BLOCK)
    session = open_session(plain_graph(calibration, pipeline))
    ours, (estimate, t2, q) = calibration.predict(spectra), session.run(None, {"x": spectra})
    np.testing.assert_allclose(ours["ssc"], estimate[:, 0], atol=5e-3)
    np.testing.assert_allclose(ours.distances[0], np.hstack([t2, q]), rtol=0.02)
    pipeline = fastest_peer(pipeline, spectra)
    singles, blocks = cycle(spectra[:, None]), cycle(spectra.reshape(-1, BLOCK, BANDS))
    seconds = seconds_per_call(
        {
            "single": lambda: calibration.predict(next(singles)),
            "single_sklearn": lambda: pipeline.predict(next(singles)),
            "single_onnx": lambda: session.run(None, {"x": next(singles)}),
            "batch": lambda: calibration.predict(next(blocks)),
            "batch_sklearn": lambda: pipeline.predict(next(blocks)),
            "batch_onnx": lambda: session.run(None, {"x": next(blocks)}),
        }
    )
    return {
        "single_vs_sklearn": seconds["single_sklearn"] / seconds["single"],
        "batch_vs_sklearn": seconds["batch_sklearn"] / seconds["batch"],
        "batch_vs_onnx": seconds["batch_onnx"] / seconds["batch"],
    } | {f"{name}_us_a_spectrum": 1e6 * time / (BLOCK if "batch" in name else 1) for name, time in seconds.items()}
