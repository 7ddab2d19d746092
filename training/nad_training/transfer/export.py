"""Writes AE2's input scaling and encoder as one ONNX graph."""

from numpy.typing import ArrayLike

from nad_training.onnx_graph import Graph
from nad_training.transfer.autoencoder import Autoencoder


def to_onnx(model: Autoencoder, fill: ArrayLike | None = None) -> bytes:
    """A graph from raw float32 `features` to `probabilities`.

    `fill` gives each column a value for its NaN and infinite cells.
    """
    graph = Graph("ae2", model.widths[0])
    state = {
        name: graph.constant(tensor.numpy())
        for name, tensor in model.state_dict().items()
        if not name.startswith("decoder.")
    }
    zero, one = graph.constant(0), graph.constant(1)

    rows = graph.filled_input(fill)
    size = graph.node("Log", graph.node("Add", graph.node("Abs", rows), one))
    rows = graph.node("Mul", graph.node("Sign", rows), size)
    rows = graph.node("Div", graph.node("Sub", rows, state["low"]), state["span"])
    rows = graph.node("Clip", rows, zero, one)
    for number in range(len(model.encoder)):
        if number > 0:
            rows = graph.node("Relu", rows)
        weight, bias = state[f"encoder.{number}.weight"], state[f"encoder.{number}.bias"]
        rows = graph.node("Gemm", rows, weight, bias, transB=1)
    scores = graph.node("Sigmoid", rows) if model.squashed else rows
    return graph.finish(scores, model.widths[-1])
