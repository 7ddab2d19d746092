"""The stack as a scikit-learn classifier."""

# ruff: noqa: N803  (scikit-learn names its input X)

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from nad_training.ebf.boosting import BinnedBoosting
from nad_training.ebf.rows import WeightedRows, assign_folds, check_weights, merge_repeats
from nad_training.progress import run_jobs

_THREAD_POOLS = ThreadpoolController()


class ExtraBoostingForest(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Extra Trees, Gradient Boosting and Random Forest, stacked by logistic regression.

    The meta-learner is trained on out-of-fold probabilities. The three learners are then fitted
    again to all rows. Equal rows are first merged into one heavier row: flow tables are full of
    them, and copies on both sides of a fold would teach the meta-learner to trust memory.

    Parameters
    ----------
    n_trees, max_depth : the size of each of the two forests. A depth of None is unbounded.
    max_leaves : the most leaves in a tree of the forests, which bounds the model's memory.
    min_samples_leaf : the fewest distinct rows in a leaf of any tree.
    max_features : the share of the features that any tree's split may choose from. By default it is
        scikit-learn's: their square root in the forests, and all in boosting.
    learning_rate : of the boosting.
    boosting_rounds, boosting_depth : a round adds a tree per class, or one tree for two classes.
    folds : how many folds give the out-of-fold probabilities.
    n_jobs : processes to train with, as in joblib. The model does not depend on it.
    random_state : the seed.
    verbose : whether a terminal shows a progress bar.

    Attributes
    ----------
    learners_ : the fitted Extra Trees, Gradient Boosting and Random Forest, in that order.
    meta_learner_ : the logistic regression on their probabilities, side by side.
    """

    def __init__(  # noqa: PLR0913
        self,
        *,
        n_trees: int = 50,
        max_depth: int | None = 20,
        max_leaves: int | None = None,
        min_samples_leaf: int = 1,
        max_features: float | None = None,
        learning_rate: float = 0.1,
        boosting_rounds: int = 100,
        boosting_depth: int = 6,
        folds: int = 5,
        n_jobs: int | None = None,
        random_state: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.learning_rate = learning_rate
        self.boosting_rounds = boosting_rounds
        self.boosting_depth = boosting_depth
        self.folds = folds
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the stack. Rows with the same value in `groups` stay in one fold.

        Give each class two groups or more: the meta-learner learns to ignore a class that the
        learners never saw when they were asked about it.
        """
        rows = self._training_rows(X, y, sample_weight, groups)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        fold = assign_folds(rows, self.folds, seed)
        held_out = [fold == number for number in np.unique(fold)]
        learners = self._new_learners(seed)

        jobs = [partial(_fit, learner, rows) for learner in learners]
        jobs += [partial(_out_of_fold, one, rows, mask) for mask in held_out for one in learners]
        results = iter(run_jobs(jobs, self.n_jobs, "EBF" if self.verbose else None))

        self.learners_ = [next(results) for _ in learners]
        stacked = np.empty((len(fold), len(learners) * len(self.classes_)))
        for mask in held_out:
            stacked[mask] = np.hstack([next(results) for _ in learners])
        self.meta_learner_ = _fit(LogisticRegression(max_iter=1000), rows._replace(x=stacked))
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float32, reset=False)
        with _THREAD_POOLS.limit(limits=1):
            stacked = np.hstack([learner.predict_proba(x) for learner in self.learners_])
            return np.asarray(self.meta_learner_.predict_proba(stacked))

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _training_rows(
        self, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None, groups: ArrayLike | None
    ) -> WeightedRows:
        if self.folds < 2:
            raise ValueError(f"folds must be 2 or more, not {self.folds}")
        features, labels = validate_data(self, x, y, dtype=np.float32)
        check_classification_targets(labels)
        check_consistent_length(features, groups)
        weight = check_weights(weights, len(labels))
        used = weight > 0
        self.classes_, codes = np.unique(labels[used], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the rows hold only one class, and a classifier needs two")
        group = None
        if groups is not None:
            group = np.unique(np.asarray(groups)[used], return_inverse=True)[1]
        return merge_repeats(WeightedRows(features[used], codes, weight[used], group))

    def _new_learners(self, seed: int) -> list[BaseEstimator]:
        common: dict[str, float | None] = {
            "min_samples_leaf": self.min_samples_leaf,
            "random_state": seed,
        }
        if self.max_features is not None:
            common["max_features"] = self.max_features
        boosting = BinnedBoosting(
            learning_rate=self.learning_rate,
            max_iter=self.boosting_rounds,
            max_depth=self.boosting_depth,
            l2_regularization=1.0,  # without it, the leaves of a rare class grow without bound
            early_stopping=False,
            **common,
        )
        forest = common | {"max_depth": self.max_depth, "max_leaf_nodes": self.max_leaves}
        return [
            ExtraTreesClassifier(self.n_trees, **forest),
            boosting,
            RandomForestClassifier(self.n_trees, **forest),
        ]


def _fit(learner: BaseEstimator, rows: WeightedRows) -> BaseEstimator:
    # One thread for each job: sums keep their order, and OpenMP does not spin on a busy machine.
    with _THREAD_POOLS.limit(limits=1):
        return clone(learner).fit(rows.x, rows.y, sample_weight=rows.weight)


def _out_of_fold(
    learner: BaseEstimator, rows: WeightedRows, held_out: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Probabilities for the held-out rows, from a learner that saw only the others."""
    training = WeightedRows(rows.x[~held_out], rows.y[~held_out], rows.weight[~held_out], None)
    seen = np.unique(training.y)
    probabilities = np.zeros((held_out.sum(), rows.y.max() + 1))
    if len(seen) == 1:
        probabilities[:, seen] = 1
    else:
        with _THREAD_POOLS.limit(limits=1):
            probabilities[:, seen] = _fit(learner, training).predict_proba(rows.x[held_out])
    return probabilities
