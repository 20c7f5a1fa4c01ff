"""Dempster-Shafer combination, in the form of Kuncheva, Bezdek and Duin (2001), after Rogova."""

import numpy as np

from classifuse.arrays import Array, Floats
from classifuse.fusion.base import Fuser
from classifuse.fusion.batch import BLOCK_CELLS, Batch, Training, cache_blocks
from classifuse.fusion.clustering import group_means
from classifuse.kernels.learned_rules import multiply_beliefs
from classifuse.limits import check_limit

_MOST_TEMPLATE_CELLS = 2**28


class DempsterShafer(Fuser):
    """Each member's nearness to the class templates becomes a belief; beliefs are multiplied.

    Attributes:
        templates_: Each member's mean training supports, (members, trained classes, classes).
        trained_classes_: The indices of the classes that had training rows. Others get no support.
    """

    def _fit(self, training: Training) -> None:
        n_rows, n_members, n_classes = training.batch.values.shape
        self.trained_classes_, groups = np.unique(training.codes, return_inverse=True)
        n_trained = len(self.trained_classes_)
        check_limit(
            n_members * n_trained * n_classes,
            _MOST_TEMPLATE_CELLS,
            "cells in the templates of dempster-shafer (members × classes × classes)",
        )
        weights = np.ones(n_rows) if training.weights is None else training.weights
        flat = training.batch.values.reshape(n_rows, -1)
        means = group_means(flat, np.arange(n_rows), groups, weights, n_trained)
        # A member never seen with a class gets its average template there, which favours no class.
        seen = ~np.isnan(means)
        average = np.nansum(means, axis=0) / np.maximum(seen.sum(axis=0), 1)
        np.copyto(means, average, where=~seen)
        self.templates_ = means.reshape(n_trained, n_members, n_classes).swapaxes(0, 1).copy()
        self.template_norms_ = np.einsum("mtc,mtc->mt", self.templates_, self.templates_)

    def _blocks(self, values: Array) -> list[slice]:
        # With many classes the templates outgrow the cache, so each reading must serve more rows.
        return cache_blocks(values, max(BLOCK_CELLS, 2**11 * len(self.classes_)))

    def _support(self, batch: Batch) -> Floats:
        by_member = batch.values.swapaxes(0, 1).astype(np.float64, order="C")
        products = by_member @ self.templates_.swapaxes(1, 2)
        beliefs = np.ones(products.shape[1:])
        multiply_beliefs(by_member, products, self.template_norms_, beliefs)
        support = np.zeros((len(beliefs), len(self.classes_)))
        support[:, self.trained_classes_] = beliefs
        return support
