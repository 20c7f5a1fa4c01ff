"""Decision templates, several for each class, and a vote among the k nearest.

Kuncheva, Bezdek and Duin (2001) proposed one template a class. Min and Cho (2008) cluster each
class into several, and let the nearest one (`mudt`) or the k nearest (`knt`) decide.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from classifuse.arrays import Array, Floats, Ints
from classifuse.errors import ClassifuseError
from classifuse.fusion.base import Batch, Training
from classifuse.fusion.choose_k import compactness_and_separation, k_by_cross_validation, k_by_rule
from classifuse.fusion.clustering import Clustering
from classifuse.fusion.neighbours import NeighbourFuser, NeighbourSearch
from classifuse.kernels.neighbour_votes import running_winners, vote_shares
from classifuse.metrics.inputs import check_count
from classifuse.profiles import Profiles


class NearestTemplates(NamedTuple):
    """The templates that decided each row, nearest first. Each array is (rows, k).

    Attributes:
        indices: Positions in `templates_`; -1 where no member supports any class.
        classes: Each template's class; None where the index is -1.
        distances: Euclidean, over the members that the row has; NaN where the index is -1.
    """

    indices: Ints
    classes: Array
    distances: Floats


class TemplateFuser(NeighbourFuser):
    """Decides by the `k_` templates that are nearest to a row's profile.

    Attributes:
        templates_: (templates, members, classes), in order of class.
        template_codes_: Each template's class, as a position in `classes_`.
        template_weights_: How many training rows each template is the mean of, by weight.
        k_: How many templates vote.
    """

    k_: int

    @property
    def template_classes_(self) -> Array:
        """Each template's class."""
        labels: Array = self.classes_[self.template_codes_]
        return labels

    def nearest_templates(self, profiles: ArrayLike | Profiles) -> NearestTemplates:
        """Which templates decide each row's prediction, and how far away they are."""

        def explain(batch: Batch) -> Floats:
            found = self._nearest(batch)
            return np.stack([found, self._search.distances(batch.values, found)], axis=2)

        pairs = self._by_blocks(explain, profiles, None, lambda: [[-1, np.nan]] * self.k_)
        indices = pairs[:, :, 0].astype(np.intp)
        classes = self.template_classes_[indices]
        if (indices < 0).any():
            classes = np.where(indices < 0, np.array(None), classes)
        return NearestTemplates(indices, classes, pairs[:, :, 1])

    def _fit_templates(
        self, training: Training, per_class: int, *, spread: bool = False
    ) -> Clustering:
        check_count(per_class, "templates_per_class")
        clustering = Clustering(training, self.random_state, self.n_jobs)
        templates = clustering.templates(int(per_class), spread=spread)
        self.templates_, self.template_codes_, self.template_weights_ = templates
        self._index_points()
        return clustering

    def _make_search(self) -> NeighbourSearch:
        return NeighbourSearch(self.templates_, self.template_codes_, self.n_jobs)

    def _nearest(self, batch: Batch) -> Ints:
        return self._search.nearest(batch.values, self.k_)


class TemplatesWithK(TemplateFuser):
    """A template fuser whose user may choose k."""

    def __init__(
        self,
        k: int | None = None,
        templates_per_class: int = 20,
        *,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.k = k
        self.templates_per_class = templates_per_class

    def _check_k(self, k: int) -> int:
        check_count(k, "k")
        count = len(self.templates_)
        if k > count:
            raise ClassifuseError(
                f"k is {k}, but there are only {count} templates: a class has templates_per_class, "
                f"or one for each distinct profile if that is fewer. Choose k up to {count}, or "
                "leave it out."
            )
        return int(k)


class TemplateVote(TemplateFuser):
    """The most frequent class among the nearest templates wins; in a tie, the nearest."""

    def _support(self, batch: Batch) -> Floats:
        return vote_shares(self._nearest(batch), self.template_codes_, len(self.priors_))

    def _probabilities(self, batch: Batch) -> Floats:
        return self._support(batch)  # The shares sum to one already.

    def _decide(self, batch: Batch) -> Ints:
        winners = running_winners(self._nearest(batch), self.template_codes_, len(self.priors_))
        return winners[:, -1]

    def _answer(self, batch: Batch) -> tuple[Ints, Floats]:
        votes = (self._nearest(batch), self.template_codes_, len(self.priors_))
        return running_winners(*votes)[:, -1], vote_shares(*votes)


class DecisionTemplates(TemplateVote):
    """`dt`: the class whose mean training profile is nearest."""

    def _fit(self, training: Training) -> None:
        self._fit_templates(training, 1)
        self.k_ = 1


class MultipleDecisionTemplates(TemplateVote):
    """`mudt`: the class of the nearest template.

    Args:
        templates_per_class: How many clusters k-means makes of each class.
    """

    def __init__(
        self,
        templates_per_class: int = 20,
        *,
        random_state: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(random_state=random_state, n_jobs=n_jobs)
        self.templates_per_class = templates_per_class

    def _fit(self, training: Training) -> None:
        self._fit_templates(training, self.templates_per_class)
        self.k_ = 1


class KNearestTemplates(TemplatesWithK, TemplateVote):
    """`knt`: the most frequent class among the k nearest templates; in a tie, the nearest.

    Args:
        k: How many templates vote. By default the published rule chooses it if `fit` gets
            features, and cross-validation otherwise.
        templates_per_class: How many clusters k-means makes of each class.

    Attributes:
        ic_: The features' intra-class compactness, or None without features.
        is_: The features' inter-class separation, or None without features.
    """

    uses_features = True
    ic_: float | None
    is_: float | None

    def _fit(self, training: Training) -> None:
        clustering = self._fit_templates(training, self.templates_per_class)
        per_class, count = int(self.templates_per_class), len(self.templates_)
        features = training.batch.features
        figures = None
        if features is not None:
            figures = compactness_and_separation(features, training.codes, clustering.weights)
        self.ic_, self.is_ = figures or (None, None)
        if self.k is not None:
            self.k_ = self._check_k(self.k)
        elif figures:
            self.k_ = k_by_rule(*figures, per_class, self.template_codes_)
        else:
            self.k_ = k_by_cross_validation(training, clustering, per_class, min(per_class, count))
