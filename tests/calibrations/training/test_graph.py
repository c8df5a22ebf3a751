import numpy as np

from sortline.calibrations.kernels import Op
from sortline.calibrations.runtime import open_session
from sortline.calibrations.training import Preprocess
from sortline.calibrations.training.graph import Graph


def test_linear_steps_fold_into_the_weights_and_share_one_view(tomatoes):
    table = tomatoes(20)
    graph, outputs, expected = Graph(table.spectra, [], np.float64), [], []
    for steps in "snv,savgol:9:2:2", "snv,detrend,crop:1000:1500,gaussian:2":
        chain = Preprocess(steps, table.axis).fit(table.spectra).chain_
        weights = np.random.default_rng(0).normal(size=(chain.width, 2))
        outputs.append(graph.linear(chain, weights, [1.0, 2.0]))
        expected.append(chain.apply(table.spectra) @ weights + [1.0, 2.0])
    (view,) = graph.views
    assert [step.op for step in view.chain.steps] == [Op.SNV, Op.CENTER]
    (found,) = open_session(graph.serialise(outputs)).run(None, {"view0": view.chain.apply(table.spectra)})
    np.testing.assert_allclose(found, np.hstack(expected), atol=1e-10)
