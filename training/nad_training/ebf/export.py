"""Writes a fitted stack as one ONNX graph.

All trees of the three learners go into a single TreeEnsembleRegressor, whose targets are the
meta-learner's inputs. Leaves store only their non-zero values, and most leaves have just one.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.validation import check_is_fitted

from nad_training.ebf.boosting import BinnedBoosting
from nad_training.ebf.estimator import ExtraBoostingForest
from nad_training.ebf.projection import Projection
from nad_training.onnx_graph import ML_DOMAIN, Graph


class _Tree(NamedTuple):
    """Arrays with an entry for each node. `values` has a column for each target it adds to."""

    leaf: NDArray[np.bool_]
    feature: NDArray[np.intp]
    threshold: NDArray[np.float64]
    left: NDArray[np.intp]
    right: NDArray[np.intp]
    values: NDArray[np.float64]
    first_target: int


def to_onnx(
    model: ExtraBoostingForest,
    fill: ArrayLike | None = None,
    projection: Projection | None = None,
) -> bytes:
    """A graph from float32 `features` to `probabilities`, in the order of `model.classes_`.

    `fill` gives each column a value for its NaN and infinite cells. Rows then pass through
    `projection`, if the model was trained on one.
    """
    check_is_fitted(model)
    classes = len(model.classes_)
    graph = Graph("ebf", model.n_features_in_ if projection is None else len(projection.matrix))
    rows = graph.filled_input(fill)
    if projection is not None:
        # In double precision, as in training, or rounding would send rows down other branches.
        matrix, offset = (graph.constant(part, np.float64) for part in projection)
        rows = graph.node("MatMul", graph.node("Cast", rows, to=TensorProto.DOUBLE), matrix)
        rows = graph.node("Cast", graph.node("Add", rows, offset), to=TensorProto.FLOAT)

    extra_trees, boosting, random_forest = model.learners_
    trees = [
        *_forest_trees(extra_trees, first_target=0),
        *_boosting_trees(boosting, last_target=2 * classes - 1),
        *_forest_trees(random_forest, first_target=2 * classes),
    ]
    sums = graph.node(
        "TreeEnsembleRegressor", rows, domain=ML_DOMAIN, n_targets=3 * classes, **_attributes(trees)
    )

    def share_of(learner: int) -> str:
        bounds = ([learner * classes], [(learner + 1) * classes], [1])
        return graph.node("Slice", sums, *(graph.constant(bound, np.int64) for bound in bounds))

    prior = graph.constant(_per_class(boosting._baseline_prediction[0], classes))
    boosted = graph.node("Softmax", graph.node("Add", share_of(1), prior), axis=1)
    stacked = graph.node("Concat", share_of(0), boosted, share_of(2), axis=1)
    weights = graph.constant(_per_class(model.meta_learner_.coef_, classes))
    bias = graph.constant(_per_class(model.meta_learner_.intercept_, classes))
    return graph.finish(graph.node("Gemm", stacked, weights, bias, transB=1), classes)


def _per_class(terms: NDArray[np.float64], classes: int) -> NDArray[np.float64]:
    """Two classes share one score in scikit-learn. Its sigmoid is the softmax of (0, score)."""
    return np.concatenate([np.zeros_like(terms), terms]) if classes == 2 else terms


def _forest_trees(forest: RandomForestClassifier, first_target: int) -> list[_Tree]:
    return [
        _Tree(
            tree.children_left < 0,
            tree.feature,
            tree.threshold,
            tree.children_left,
            tree.children_right,
            tree.value[:, 0] / len(forest.estimators_),
            first_target,
        )
        for tree in (estimator.tree_ for estimator in forest.estimators_)
    ]


def _boosting_trees(boosting: BinnedBoosting, last_target: int) -> list[_Tree]:
    # scikit-learn has no public view of these trees. skl2onnx reads the same attributes.
    return [
        _Tree(
            nodes["is_leaf"].astype(bool),
            nodes["feature_idx"],
            _unbinned_thresholds(nodes, boosting),
            nodes["left"],
            nodes["right"],
            nodes["value"][:, None],
            target,
        )
        for one_round in boosting._predictors
        for target, nodes in enumerate(
            (predictor.nodes for predictor in one_round), last_target + 1 - len(one_round)
        )
    ]


def _unbinned_thresholds(nodes: NDArray[np.void], boosting: BinnedBoosting) -> NDArray[np.float64]:
    splits = nodes[["is_leaf", "feature_idx", "num_threshold"]].tolist()
    return np.array([0.0 if leaf else boosting.edges_[f][int(at)] for leaf, f, at in splits])


def _attributes(trees: list[_Tree]) -> dict[str, list[Any]]:
    lists: dict[str, list[Any]] = defaultdict(list)
    for number, tree in enumerate(trees):
        leaves, columns = np.nonzero(tree.values * tree.leaf[:, None])
        for name, values in {
            "nodes_treeids": np.full(len(tree.leaf), number),
            "nodes_nodeids": np.arange(len(tree.leaf)),
            "nodes_modes": np.where(tree.leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": np.where(tree.leaf, 0, tree.feature),
            "nodes_values": np.where(tree.leaf, 0, _round_down(tree.threshold)),
            "nodes_truenodeids": np.where(tree.leaf, 0, tree.left),
            "nodes_falsenodeids": np.where(tree.leaf, 0, tree.right),
            "target_treeids": np.full(len(leaves), number),
            "target_nodeids": leaves,
            "target_ids": columns + tree.first_target,
            "target_weights": tree.values[leaves, columns],
        }.items():
            lists[name] += values.tolist()
    return lists


def _round_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """The float32 thresholds that split float32 rows exactly as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
