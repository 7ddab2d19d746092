"""Confines an adapted model to the traffic that it was shown. All else keeps its former score."""

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import compose, numpy_helper, parser
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.metrics.pairwise import euclidean_distances

from nad_agent.detectors.attacks.ensemble import FeatureRows
from nad_training.onnx_graph import INPUT, OUTPUT
from nad_training.transfer.autoencoder import Autoencoder

MOST_BALLS = 512
LARGEST_RADIUS = 1.0  # the whole range of one feature

_CHOICE = """
<ir_version: 8, opset_import: ["": 17]>
choice (float[N, M] features) => (float[N, K] probabilities)
<float zero = {0}, float one = {1}, int64[1] across = {1}>
{
    absolute = Abs(features)
    shifted = Add(absolute, one)
    size = Log(shifted)
    sign = Sign(features)
    signed = Mul(sign, size)
    raised = Sub(signed, low)
    stretched = Div(raised, span)
    scaled = Clip(stretched, zero, one)
    squares = Mul(scaled, scaled)
    length = ReduceSum(squares, across)
    reach = Gemm<alpha = 2.0, transB = 1>(scaled, centres, slack)
    best = ReduceMax<axes = [1]>(reach)
    is_inside = Greater(best, length)
    probabilities = Where(is_inside, adapted_probabilities, former_probabilities)
}
"""


class Region(NamedTuple):
    """Balls around honest rows, in the autoencoder's scaled features."""

    centres: NDArray[np.float32]
    radii: NDArray[np.float32]

    def holds(self, model: Autoencoder, rows: FeatureRows) -> NDArray[np.bool_]:
        distances = euclidean_distances(model.scale(rows).numpy(), self.centres)
        return np.asarray((distances < self.radii).any(axis=1))


def region_around(model: Autoencoder, honest: FeatureRows, attacks: FeatureRows) -> Region:
    """Covers the honest rows, the first first. No ball reaches over half-way to any attack."""
    points = model.scale(honest).numpy()
    clearance = pairwise_distances_argmin_min(points, model.scale(attacks).numpy())[1]
    radii = np.minimum(clearance / 2, LARGEST_RADIUS).astype(np.float32)
    chosen: list[int] = []
    is_covered = np.zeros(len(points), bool)
    while len(chosen) < MOST_BALLS and not is_covered.all():
        chosen.append(place := int(is_covered.argmin()))
        # Balls overlap, so that rows between those seen fall inside too.
        is_covered |= np.linalg.norm(points - points[place], axis=1) <= radii[place] / 2
    return Region(points[chosen], radii[chosen])


def confined(former: bytes, adapted: bytes, model: Autoencoder, region: Region) -> bytes:
    """One ONNX file that answers as `adapted` inside the region, and as `former` outside it."""
    whole = onnx.load_from_string(former)
    graph = parser.parse_model(_CHOICE).graph
    choice = list(graph.node)
    del graph.node[:]
    for prefix, part in (("former_", former), ("adapted_", adapted)):
        inner = compose.add_prefix_graph(onnx.load_from_string(part).graph, prefix)
        graph.node.append(onnx.helper.make_node("Identity", [INPUT], [prefix + INPUT]))
        graph.node.extend(inner.node)
        graph.initializer.extend(inner.initializer)
    graph.node.extend(choice)
    constants = {
        "low": model.low.numpy(),
        "span": model.span.numpy(),
        "centres": region.centres,
        "slack": region.radii**2 - (region.centres**2).sum(axis=1),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    graph.input[0].CopyFrom(whole.graph.input[0])
    graph.output[0].CopyFrom(whole.graph.output[0])
    assert graph.output[0].name == OUTPUT
    whole.graph.CopyFrom(graph)
    onnx.checker.check_model(whole, full_check=True)
    return bytes(whole.SerializeToString(deterministic=True))
