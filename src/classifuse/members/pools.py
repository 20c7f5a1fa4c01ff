"""The ready-made pools. Settings follow from a table's size alone, never from its scores."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from classifuse.dataset import Dataset
from classifuse.errors import ClassifuseError
from classifuse.labels import encode_labels
from classifuse.members.bagged_mlp import BaggedMLP
from classifuse.members.svm import CoupledSVM
from classifuse.members.training import Pool

POOLS = ("default", "paper")

_MOST_CATEGORIES = 64  # Rarer ones share a column.
# These two cost time with the square of the rows.
_MOST_SVM_ROWS, _MOST_SVM_CLASSES = 20_000, 50
_MOST_NEIGHBOUR_ROWS = 100_000
_MOST_BOOSTED_CLASSES = 100  # Boosting grows a tree for each class in each round.
# A tree's node takes 8 words, and one more for each class. Past this many words over all the rows,
# leaves grow, so that the forest fits in memory and in a model file.
_NODE_WORDS, _WORDS_IN_A_TREE = 8, 500_000
_NETWORK_STEPS = 200_000


def make_pool(
    name: str, dataset: Dataset, random_state: int | None = None, **networks: Any
) -> Pool:
    """Unfitted members for `dataset.X`. Each one imputes, encodes and scales its training rows.

    Args:
        name: `default` gives a list of (name, pipeline). `paper` gives one pipeline that ends in a
            `BaggedMLP`, whose networks are the members.
        dataset: The table, for its size and the kinds of its columns.
        random_state: The members' seed.
        networks: Settings for the pool's `BaggedMLP`.
    """
    if name not in POOLS:
        raise ClassifuseError(f"There is no pool {name!r}. Choose from: {', '.join(POOLS)}.")
    if dataset.y is None:
        raise ClassifuseError("The table has no classes to learn. Name its target column.")
    if name == "paper":
        return _prepared(BaggedMLP(random_state=random_state, **networks), dataset)
    classifiers = _default_classifiers(
        len(dataset.X), len(encode_labels(dataset.y)[0]), random_state
    )
    classifiers["networks"].set_params(**networks)
    return [(member, _prepared(model, dataset)) for member, model in classifiers.items()]


def _default_classifiers(n_rows: int, n_classes: int, seed: int | None) -> dict[str, Any]:
    twentieth = max(1, n_rows // 20)
    classifiers = {"linear": LogisticRegression(max_iter=1000, tol=1e-3)}
    if n_rows <= _MOST_NEIGHBOUR_ROWS:
        classifiers["neighbours"] = KNeighborsClassifier(min(10, twentieth), weights="distance")
    leaf = max(1, n_rows * (_NODE_WORDS + n_classes) // _WORDS_IN_A_TREE)
    classifiers["extra-trees"] = ExtraTreesClassifier(150, min_samples_leaf=leaf, random_state=seed)
    if n_classes <= _MOST_BOOSTED_CLASSES:
        small = n_rows <= 20_000
        classifiers["boosting"] = HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=60 if small else 200,
            max_leaf_nodes=12 if small else 31,
            min_samples_leaf=min(20, twentieth),
            l2_regularization=1.0,
            max_features=0.5,
            max_bins=127 if small else 255,
            early_stopping=False,  # It would hold out rows without regard to groups.
            random_state=seed,
        )
    if n_rows <= _MOST_SVM_ROWS and n_classes <= _MOST_SVM_CLASSES:
        classifiers["svm"] = CoupledSVM()
    classifiers["networks"] = BaggedMLP(
        n_members=8,
        hidden=47 if n_classes < 32 else 127,  # With the bias, whole vectors.
        epochs=int(np.clip(_NETWORK_STEPS // n_rows, 5, 100)),
        learning_rate=0.01,
        loss="log",
        scaling="standard",
        n_jobs=1,
        random_state=seed,
    )
    return classifiers


def _prepared(classifier: Any, dataset: Dataset) -> Any:
    """The classifier behind its own preparation. An empty cell is also a feature, or a category."""
    is_text = np.array([feature.categories is not None for feature in dataset.features])
    prepare = make_pipeline(
        SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    if is_text.any():
        categories = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            max_categories=_MOST_CATEGORIES,
            sparse_output=False,
        )
        prepare = ColumnTransformer(
            [
                ("numbers", prepare, np.flatnonzero(~is_text).tolist()),
                ("text", categories, np.flatnonzero(is_text).tolist()),
            ]
        )
    return Pipeline([("prepare", prepare), ("classify", classifier)])
