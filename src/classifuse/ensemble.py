"""Members and a fuser as one scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from classifuse.arrays import Array, Floats
from classifuse.errors import ClassifuseError
from classifuse.fusion import DEFAULT_FUSER, make_fuser
from classifuse.fusion.base import Fuser
from classifuse.labels import encode_labels
from classifuse.members.checks import as_in_training, validate_table
from classifuse.members.fitting import Rows, as_table
from classifuse.members.training import (
    Member,
    Pool,
    as_members,
    as_rows,
    fit_members,
    member_profiles,
    out_of_fold_profiles,
    with_known_classes,
)
from classifuse.profiles import Profiles
from classifuse.resampling import CV, Split, is_time_ordered, make_splits
from classifuse.seeding import seeded_copy

# The `cv` of the published protocol: the fuser learns from the rows that trained the members.
TRAINING_ROWS = "training"


class FusionClassifier(ClassifierMixin, BaseEstimator):
    """Train members, then a fuser on what they say about rows that they have not seen.

    Args:
        members: Classifiers, each alone, as (name, classifier) or as (name, classifier, columns);
            or a `BaggedMLP`, whose networks are then the members. A member that is already fitted
            is kept as it is, but the fuser learns from copies trained fold by fold, in case it
            has seen these rows. Wrap it in `FrozenEstimator` to say that it has not.
        fuser: A method's name, or a fuser.
        cv: The folds that give the fuser its profiles, as `make_splits` takes them; or
            "training", the published protocol, which uses the members' own training rows.
        n_jobs: How many members train at once; None is every core.
        random_state: Seeds the folds, and any member or fuser that has no seed of its own.

    Attributes:
        estimators_: The fitted members by name.
        fuser_: The fitted fuser.
    """

    def __init__(
        self,
        members: Pool,
        fuser: str | Fuser = DEFAULT_FUSER,
        cv: CV = 5,
        *,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.members = members
        self.fuser = fuser
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_fitted(
        cls, members: Sequence[Member], fuser: Fuser, *, uses_features: bool = False
    ) -> Self:
        """Join the result of `fit_members` and a fitted fuser, with no more training.

        Members that the fuser does not use are left out. Set `uses_features` if the fuser was
        fitted with `features=X`.
        """
        wanted = fuser.members_
        kept = [m for m in members if wanted is None or m.networks or m.name in wanted]
        recipe = [(m.name, seeded_copy(m.estimator, None), m.columns) for m in kept]
        model = cls(recipe[0][1] if kept[0].networks else recipe, seeded_copy(fuser, None))
        return model._keep(kept, fuser, uses_features)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the members and the fuser. No group is split between a fold's two sides."""
        members, fuser = as_members(self.members), self._new_fuser()
        rows, classes = as_rows(X, y, sample_weight, groups)
        validate_table(self, rows.X, reset=True, skip_check_array=True)
        options: dict[str, Any] = {
            "sample_weight": rows.weights,
            "groups": rows.groups,
            "random_state": self.random_state,
            "n_jobs": self.n_jobs,
        }
        on_training_rows = isinstance(self.cv, str) and self.cv == TRAINING_ROWS
        splits = []
        if not on_training_rows:
            splits = make_splits(
                self.cv, rows.y, groups=rows.groups, random_state=self.random_state
            )
        in_time = bool(splits) and is_time_ordered(splits)
        classes = with_known_classes(classes, members)
        frozen = all(isinstance(member.estimator, FrozenEstimator) for member in members)
        needs_folds = fuser.learns and not (on_training_rows or frozen)
        if needs_folds and _hide_most_classes(splits, rows.y):
            if self.fuser != DEFAULT_FUSER:
                raise ClassifuseError(
                    "Most rows are tested in a fold whose training rows lack their class, so the "
                    "fuser would learn that the members are always wrong. Use shuffled, stratified "
                    "folds, more rows of each class, or a fixed rule such as mean."
                )
            fuser, needs_folds = make_fuser("mean", n_jobs=self.n_jobs), False
        fitted = self._fit_the_unfitted(members, rows, {**options, "time_ordered": in_time})

        if not needs_folds:
            profiles = replace(
                member_profiles(fitted, rows.X, classes),
                ids=np.arange(len(rows.y)),
                y=rows.y,
                groups=rows.groups,
                sample_weight=rows.weights,
            )
        else:
            profiles = out_of_fold_profiles(members, rows.X, rows.y, splits, **options)
        features = numeric_features(rows.X) if fuser.uses_features else None
        measurable = features is not None and bool(np.isfinite(features).all())
        seen = features[profiles.ids] if features is not None and measurable else None
        return self._keep(fitted, fuser.fit(profiles, profiles.y, features=seen), measurable)

    def profiles(self, X: Any) -> Profiles:
        """Every member's support for every class, on these rows."""
        check_is_fitted(self)
        table = as_table(as_in_training(self, X))
        if table.ndim > 1 if isinstance(table, np.ndarray) else True:
            validate_table(self, table, reset=False, skip_check_array=True)
        members = [
            Member(name, estimator, self.columns_[name], tuple(self.networks_))
            for name, estimator in self.estimators_.items()
        ]
        return member_profiles(members, table, self.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's fused probability for each of `classes_`."""
        profiles = self.profiles(X)
        return self.fuser_.predict_proba(profiles, features=self.fuser_features(X))

    def predict(self, X: Any) -> Array:
        """Each row's fused class."""
        profiles = self.profiles(X)
        return self.fuser_.predict(profiles, features=self.fuser_features(X))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Also each member under its name, and its parameters as `name__parameter`."""
        params: dict[str, Any] = super().get_params(deep)
        for member in self._named_members() if deep else []:
            params[member.name] = member.estimator
            if hasattr(member.estimator, "get_params"):
                inner = member.estimator.get_params()
                params.update({f"{member.name}__{key}": value for key, value in inner.items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Takes all that `get_params` gives, and `fuser__option` also for a fuser given by name."""
        for name in ("members", "fuser"):
            if name in params:
                setattr(self, name, params.pop(name))
        if isinstance(self.fuser, str) and any(key.startswith("fuser__") for key in params):
            self.fuser = make_fuser(self.fuser)
        members = self._named_members()
        if any(member.name in params for member in members):
            self.members = [(m.name, params.pop(m.name, m.estimator), m.columns) for m in members]
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        estimators = [member.estimator for member in self._named_members()] or [self.members]
        if all(hasattr(estimator, "__sklearn_tags__") for estimator in estimators):
            for name in ("allow_nan", "sparse"):
                accepted = all(getattr(get_tags(each).input_tags, name) for each in estimators)
                setattr(tags.input_tags, name, accepted)
        return tags

    def _named_members(self) -> list[Member]:
        """The members that parameters can address. A faulty pool is reported by `fit`, not here."""
        if not isinstance(self.members, list | tuple | Mapping):
            return []
        try:
            members = as_members(self.members)
        except ClassifuseError:
            return []
        own = super().get_params(deep=False)
        return [] if any(member.name in own for member in members) else members

    def _new_fuser(self) -> Fuser:
        if isinstance(self.fuser, str):
            return make_fuser(self.fuser, random_state=self.random_state, n_jobs=self.n_jobs)
        if not isinstance(self.fuser, Fuser):
            raise ClassifuseError(
                f"fuser must be a method's name or come from make_fuser, not {self.fuser!r}. "
                "To fuse with a scikit-learn classifier, give it to the stacking method."
            )
        fuser: Fuser = seeded_copy(self.fuser, self.random_state)
        return fuser

    @staticmethod
    def _fit_the_unfitted(
        members: list[Member], rows: Rows, options: dict[str, Any]
    ) -> list[Member]:
        unfitted = [member for member in members if not hasattr(member.estimator, "classes_")]
        trained = fit_members(unfitted, rows.X, rows.y, **options) if unfitted else []
        by_name = {member.name: member for member in trained}
        return [by_name.get(member.name, member) for member in members]

    def _keep(self, members: Sequence[Member], fuser: Fuser, uses_features: bool) -> Self:
        # Plain containers only, so that a model file needs no trust in further types.
        self.estimators_ = {member.name: member.estimator for member in members}
        self.columns_ = {member.name: member.columns for member in members}
        self.networks_ = list(members[0].networks)
        self.fuser_ = fuser
        self.uses_features_ = uses_features
        self.classes_ = fuser.classes_
        return self

    def fuser_features(self, X: Any) -> Floats | None:
        """X as the fuser takes it, or None if the fuser looks at profiles alone."""
        return numeric_features(as_table(as_in_training(self, X))) if self.uses_features_ else None


def _hide_most_classes(splits: Sequence[Split], y: Array) -> bool:
    """Whether most tested rows are of a class that their split never trains on."""
    codes = encode_labels(y)[1]
    hidden = [~np.isin(codes[split.test], codes[split.train]) for split in splits]
    return bool(np.concatenate(hidden).mean() > 0.5)


def numeric_features(X: Any) -> Floats | None:
    """X as numbers, for the fusers that look at features; None if it is text or sparse."""
    if sparse.issparse(X):
        return None
    table = np.asarray(X)
    if table.ndim != 2:
        return None
    try:
        return table.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        return None
