"""The demo's members: ordinary models on scikit-learn's handwritten digits."""

from dataclasses import replace
from typing import NamedTuple

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from classifuse.arrays import Floats, Ints
from classifuse.members.training import fit_members, member_profiles, out_of_fold_profiles
from classifuse.profiles import Profiles
from classifuse.resampling import Resampling, make_splits

_NOTE = (
    "Demo data: scikit-learn's 8 × 8 handwritten digits (Alpaydin and Kaynak, UCI). Each of "
    "five models sees only part of the image, and gives out-of-fold probabilities."
)


class Example(NamedTuple):
    """The images, and the members' predictions. Profile ids are row numbers in `pixels`."""

    pixels: Floats
    digits: Ints
    out_of_fold: Profiles
    test: Profiles


def make_example(random_state: int | None, n_jobs: int | None) -> Example:
    """Train five unlike models, each on its own view, as separate teams or sensors would."""
    pixels, digits = load_digits(return_X_y=True)
    X = pixels / 16

    def view(rows: range, columns: range) -> list[int]:
        return [8 * row + column for row in rows for column in columns]

    pool = [
        ("forest-top", RandomForestClassifier(60), view(range(4), range(8))),
        ("neighbours-bottom", KNeighborsClassifier(10), view(range(4, 8), range(8))),
        ("linear-left", LogisticRegression(max_iter=1000), view(range(8), range(4))),
        ("linear-right", LogisticRegression(max_iter=1000), view(range(8), range(4, 8))),
        ("bayes-centre", GaussianNB(), view(range(2, 6), range(2, 6))),
    ]
    hold_out = Resampling("hold-out", test_fraction=0.2)
    ((train, test),) = make_splits(hold_out, digits, random_state=random_state)
    splits = make_splits(5, digits[train], random_state=random_state)
    out_of_fold = out_of_fold_profiles(
        pool, X[train], digits[train], splits, random_state=random_state, n_jobs=n_jobs
    )
    fitted = fit_members(pool, X[train], digits[train], random_state=random_state, n_jobs=n_jobs)
    return Example(
        pixels,
        digits,
        replace(out_of_fold, ids=train, notes=(_NOTE,)),
        replace(member_profiles(fitted, X[test], out_of_fold.classes), ids=test),
    )
