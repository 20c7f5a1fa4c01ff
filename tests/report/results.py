"""Real results of every kind, on generated data with awkward names."""

from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import classifuse as cf
from classifuse.workflows.study_claims import beside_the_paper
from classifuse.workflows.study_result import Claim

MARKUP = ["<b>x</b>", "$a_{$", "[red]x", "_x", "a|b"]
FOREIGN = ["Zażółć gęślą", "다중 분류기"]
LONG = "gradient_boosting_depth_12_learning_rate_0.05_with_every_feature_and_a_long_tail_{}"


def names(count):
    odd = [*MARKUP, *FOREIGN] if count > 3 else [*FOREIGN[: count - 1]]
    return (odd + [LONG.format(i) for i in range(count)])[:count]


def profiles(n_members, n_classes, n=400):
    """The earlier members are the better ones, so that the awkward names are those shown."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(n) % n_classes
    skill = np.linspace(1.5, 0.1, n_members)[:, None]
    logits = rng.normal(size=(n, n_members, n_classes)) + rng.normal(size=(n, 1, n_classes))
    values = np.exp(logits + np.eye(n_classes)[codes][:, None] * skill)
    classes = np.array(names(n_classes))
    return cf.Profiles(
        values / values.sum(axis=2, keepdims=True),
        names(n_members),
        classes,
        y=classes[codes],
        notes=("<b>x</b>.csv: read as probabilities.",),
    )


@cache
def evaluation(n_classes, n=400):
    pool = profiles(1, n_classes, n)
    positive = pool.classes[1] if n_classes == 2 else None
    return cf.evaluate(
        pool.y, pool.values[:, 0], pool.classes, positive, notes=pool.notes, n_resamples=100
    )


@cache
def comparison(n_members, n_classes, methods=("greedy", "mean"), metric="error"):
    pool = profiles(n_members, n_classes)
    return cf.compare(pool, methods=list(methods), metric=metric, n_resamples=100, n_jobs=1)


@cache
def study(set_names=(*MARKUP, *FOREIGN, LONG), cv=3):
    sets = {
        name: make_blobs(60, centers=2, cluster_std=6, random_state=seed)
        for seed, name in enumerate(set_names)
    }
    pool = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2)}
    methods = {"mean": "mean", "<b>x</b>": "max", "$a_{$": "majority", "_x": "min", "dt": "dt"}
    fusers = {name: cf.make_fuser(method) for name, method in methods.items()}
    return cf.study(sets, pool=pool, methods=fusers, cv=cv, inner_folds=2, n_jobs=1)


@cache
def paper_study():
    found = beside_the_paper(study(("iris", "sonar")))
    datasets = {name: replace(it, k=(10, 10, 1)) for name, it in found.datasets.items()}
    claims = (Claim("A wins.", True, "By far."), Claim("B wins.", False, "It lost."))
    return replace(found, datasets=datasets, claims=claims)


EXAMPLES = {
    "2 classes": lambda: evaluation(2),
    "26 classes": lambda: evaluation(26),
    "3 members": lambda: comparison(3, 2, ("dt",)),
    "50 members": lambda: comparison(50, 26, ("auto",)),
    "study": study,
    "paper": paper_study,
}
