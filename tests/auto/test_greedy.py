import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import classifuse as cf
from tests.fusion.generated import pool

LOSSES = {
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "error": lambda y, p, **given: metrics.zero_one_loss(y, p.argmax(axis=1), **given),
    "auc": lambda y, p, **given: -metrics.roc_auc_score(y, p, multi_class="ovr", **given),
}


def blend(values, counts):
    support = np.asarray(counts) @ np.nan_to_num(values)
    support = np.where(support.any(axis=1, keepdims=True), support, np.nansum(values, axis=1))
    return support / support.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("metric", LOSSES)
@pytest.mark.parametrize("missing", [0, 0.3])
def test_agrees_with_caruanas_procedure(metric, missing):
    rng = np.random.default_rng(0)
    values, y = pool(200, missing=missing)
    values *= rng.uniform(0.5, 2, (200, 4, 1))
    weights = rng.uniform(1, 3, 200)

    def judge(counts):
        return LOSSES[metric](y, blend(values, counts), sample_weight=weights)

    steps = [np.zeros(4)]
    for _ in range(8):
        steps.append(min(steps[-1] + np.eye(4), key=judge))
    best = min(steps[1:], key=judge)
    model = cf.make_fuser("greedy", metric=metric, rounds=8).fit(values, y, sample_weight=weights)
    assert_allclose(model.weights_, best / best.sum())
    assert_allclose(model.predict_proba(values), blend(values, best))


def test_the_others_decide_where_every_chosen_member_is_missing():
    y = np.array([0, 1, 0, 1])
    values = np.stack([np.eye(2)[y], np.full((4, 2), 0.5)], axis=1)
    model = cf.make_fuser("greedy").fit(values, y)
    assert_allclose(model.weights_, [1, 0])
    assert_allclose(model.predict_proba([[[np.nan, np.nan], [0.2, 0.8]]]), [[0.2, 0.8]])


@pytest.mark.parametrize("rounds", [0, 2.5, "many"])
def test_bad_rounds_are_named(rounds):
    with pytest.raises(cf.ClassifuseError, match="rounds"):
        cf.make_fuser("greedy", rounds=rounds).fit(*pool())
