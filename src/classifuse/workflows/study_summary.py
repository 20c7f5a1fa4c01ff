"""From the folds' counts of mistakes to a study's scores and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan

import numpy as np

from classifuse import stats
from classifuse.arrays import Floats
from classifuse.dataset import Dataset
from classifuse.workflows.study_fold import FIXED_RULES, FoldResult
from classifuse.workflows.study_result import DatasetResult, PairedTest, Score


def summarise(
    dataset: Dataset, folds: Sequence[FoldResult], reference: str, test_train_ratio: float
) -> DatasetResult:
    """One data set's figures, from its folds."""
    sizes = np.array([fold.n for fold in folds])

    def score(mistakes: list[int]) -> Score:
        errors = mistakes / sizes
        sd = float(errors.std(ddof=1)) if len(errors) > 1 else nan
        accuracy = float(1 - errors.mean())
        variation = 100 * sd / accuracy if accuracy else nan
        return Score(sum(mistakes) / int(sizes.sum()), sd, variation, tuple(errors.tolist()))

    methods = {name: score([fold.methods[name] for fold in folds]) for name in folds[0].methods}
    fold_errors = {name: np.array(found.fold_errors) for name, found in methods.items()}
    return DatasetResult(
        n=len(dataset.X),
        n_features=dataset.X.shape[1],
        n_classes=len(np.unique(np.asarray(dataset.y))),
        fold_sizes=tuple(sizes.tolist()),
        methods=methods,
        oracle=score([fold.oracle for fold in folds]),
        members={
            name: score([fold.members[name] for fold in folds]).error for name in folds[0].members
        },
        k=tuple(fold.k for fold in folds),
        ic=tuple(fold.ic for fold in folds),
        is_=tuple(fold.is_ for fold in folds),
        by_members={
            rule: tuple((np.sum([f.by_members[rule] for f in folds], 0) / sizes.sum()).tolist())
            for rule in FIXED_RULES
        },
        tests=_paired_tests(fold_errors, reference, test_train_ratio),
        notes=dataset.notes,
    )


def mean_score(scores: Sequence[Score]) -> Score:
    """Each data set counts once, whatever its size."""
    return Score(*np.mean([(s.error, s.sd, s.variation) for s in scores], axis=0).tolist())


def mean_by_members(found: Sequence[DatasetResult]) -> dict[str, tuple[float, ...]]:
    """The fixed rules' curves, as far as every data set's pool reaches."""
    shortest = min(len(each.by_members["mean"]) for each in found)
    return {
        rule: tuple(np.mean([each.by_members[rule][:shortest] for each in found], 0).tolist())
        for rule in FIXED_RULES
    }


def across_datasets(
    found: Sequence[DatasetResult], reference: str, test_train_ratio: float
) -> "tuple[dict[str, PairedTest], stats.Ranks | None]":
    """The tests on all the folds together, and the methods' ranks."""
    names = list(found[0].methods)
    fold_errors = {
        name: np.concatenate([each.methods[name].fold_errors for each in found]) for name in names
    }
    # Folds share training rows only within a data set, so the correction shrinks with their number.
    tests = _paired_tests(fold_errors, reference, test_train_ratio / len(found))
    if len(found) < 2 or len(names) < 2:
        return tests, None
    errors = {name: np.array([each.methods[name].error for each in found]) for name in names}
    signed_rank = stats.holm([stats.wilcoxon(errors[n], errors[reference]).p_value for n in tests])
    tests = {
        name: replace(test, p_wilcoxon=float(p))
        for (name, test), p in zip(tests.items(), signed_rank, strict=True)
    }
    return tests, stats.nemenyi(np.column_stack(list(errors.values())), names)


def _paired_tests(
    fold_errors: Mapping[str, Floats], reference: str, test_train_ratio: float
) -> dict[str, PairedTest]:
    gains = {
        n: errors - fold_errors[reference] for n, errors in fold_errors.items() if n != reference
    }
    if not gains or len(fold_errors[reference]) < 2:
        return {
            n: PairedTest(float(g[0]), (nan, nan), nan, nan, nan, nan) for n, g in gains.items()
        }
    corrected = [stats.paired_t_test(g, test_train_ratio=test_train_ratio) for g in gains.values()]
    adjusted = stats.holm([test.p_value for test in corrected])
    return {
        name: PairedTest(
            gain=float(gain.mean()),
            interval=(float(test.interval[0]), float(test.interval[1])),
            p_plain=float(stats.paired_t_test(gain, corrected=False).p_value),
            p_corrected=float(test.p_value),
            p_holm=float(p_holm),
            p_wilcoxon=nan,
        )
        for (name, gain), test, p_holm in zip(gains.items(), corrected, adjusted, strict=True)
    }
