from urllib.error import URLError

import numpy as np
import pytest
from scipy.stats import norm

from classifuse import ClassifuseError, make_fuser
from classifuse.io import paper_data
from classifuse.io.paper_data import load_paper_data, make_clouds, make_concentric
from classifuse.workflows.published import PUBLISHED


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(**options):
        raise URLError("no network")

    monkeypatch.setattr(paper_data, "fetch_openml", refuse)


def test_offline_the_message_names_the_remedy():
    with pytest.raises(ClassifuseError, match=r"breast-cancer.*--data-dir"):
        load_paper_data()


def test_eight_sets_are_fetched_less_their_incomplete_rows(monkeypatch):
    asked = []

    def fetch(data_id, **options):
        asked.append(data_id)
        return np.array([[1.0], [np.nan], [3.0]]), np.array(["a", "b", "c"], dtype=object)

    monkeypatch.setattr(paper_data, "fetch_openml", fetch)
    sets = load_paper_data()
    assert asked == [15, 59, 61, 182, 36, 40, 1489, 40499]
    assert sets["breast-cancer"].y.tolist() == ["a", "c"]
    assert (sets["clouds"].X.shape, sets["concentric"].X.shape) == ((5000, 2), (2500, 2))


def test_clouds_have_the_stated_bayes_error():
    X, y = make_clouds(200_000)
    parts = [(0.25, (0, 0), 0.2), (0.25, (0, 2), 0.2), (0.5, (2, 1), (0.2, 1))]
    mixture = sum(weight * norm.pdf(X, mean, sd).prod(axis=1) for weight, mean, sd in parts)
    assert np.mean((norm.pdf(X).prod(axis=1) > mixture) != y) == pytest.approx(0.0966, abs=0.002)


def test_concentric_is_a_uniform_disc_in_a_ring():
    X, y = make_concentric(50_000)
    radius = np.linalg.norm(X - 0.5, axis=1)
    assert radius[y == 0].max() <= 0.3 <= radius[y == 1].min() < radius.max() <= 0.5
    assert y.mean() == pytest.approx(1 - 0.3**2 / 0.5**2, abs=0.01)


def test_a_folder_must_hold_every_set(tmp_path):
    (tmp_path / "iris.csv").write_text("x,class\n1.5,a\n2.5,b\n0.5,a\n")
    assert load_paper_data(tmp_path, ["iris"])["iris"].y.tolist() == ["a", "b", "a"]
    with pytest.raises(ClassifuseError, match=r"lacks 'breast-cancer\.csv'"):
        load_paper_data(tmp_path)


def test_the_rule_gives_the_published_k_on_the_ten_files(shared_data):
    sets = load_paper_data(shared_data / "paper")
    assert [data.X.shape[1] for data in sets.values()] == [9, 34, 4, 36, 19, 60, 5, 40, 2, 2]
    for name, data in sets.items():
        profiles = np.random.default_rng(0).random((len(data.y), 1, len(set(data.y))))
        assert make_fuser("knt").fit(profiles, data.y, features=data.X).k_ == PUBLISHED[name].k
