"""Practitioners' own files give the figures that were published with them."""

import numpy as np
import pytest

from classifuse.errors import ClassifuseError
from classifuse.io.predictions import read_predictions


def figures(profiles):
    """Accuracy and log loss of the plain mean."""
    mean = profiles.values.mean(axis=1, dtype=float)
    own = mean[profiles.y[:, None] == profiles.classes]
    accuracy = np.mean(profiles.classes[mean.argmax(axis=1)] == profiles.y)
    return accuracy, -np.log(np.maximum(own, 1e-15)).mean()


@pytest.mark.parametrize(
    ("pattern", "options", "first", "expected"),
    [
        ("cifar100/*", {}, "densenet-bc-100", (0.7837, 1.0835)),
        ("mallorn-tde/*", {}, "catboost", (0.9425, 0.1977)),
        ("covid-fake-news/Validation_v3.csv", {}, "model1", (0.9804, 0.0618)),
        ("covid-fake-news/*", {}, "model1", (0.9832, 0.0540)),
        ("arrowhead/*/train*", {"skip_rows": 3, "target": 1}, "Arsenal", (0.9167, 0.2848)),
        ("arrowhead/*/test*", {"skip_rows": 3, "target": 1}, "Arsenal", (0.8686, 0.4721)),
    ],
)
def test_published_figures(shared_data, pattern, options, first, expected):
    profiles = read_predictions(list((shared_data / "real").glob(pattern)), **options)
    assert profiles.members[0] == first
    assert figures(profiles) == pytest.approx(expected, abs=6e-5)


def test_lines_of_settings_are_not_guessed_at(shared_data):
    for path in (shared_data / "real").glob("arrowhead/*/*"):
        with pytest.raises(ClassifuseError, match="--skip-rows"):
            read_predictions(path)


def test_a_weak_member_is_accepted_beside_one_labels_file(shared_data):
    archives = [dict(np.load(path)) for path in (shared_data / "real").glob("cifar100/*")]
    scores = [archive["predictions"] for archive in archives]
    assert read_predictions(scores, archives[0]["ground_truth"]).shape == (10_000, 3, 100)


def test_a_misaligned_pool_is_refused(shared_data):
    folders = sorted((shared_data / "real").glob("cifar10-misaligned/*"))
    with pytest.raises(ClassifuseError, match=r"true classes disagree.*not aligned"):
        read_predictions(folders)
    for folder in folders:
        with pytest.raises(ClassifuseError, match="not aligned with the labels"):
            read_predictions([each / "scores.npy" for each in folders], folder / "targets.npy")
