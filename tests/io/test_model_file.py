"""Model files: what they hold, and what they refuse. The contract tests save every fuser."""

import io
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import classifuse as cf
from classifuse.dataset import Feature
from classifuse.fusion import FUSERS
from classifuse.io import model_file
from classifuse.members.pools import make_pool
from classifuse.resampling import make_splits
from tests.fusion.generated import pool
from tests.io.make_samples import FOLDER

VALUES, Y = pool()
X, SPECIES = (part[::3] for part in load_iris(return_X_y=True))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.cfz"


@pytest.fixture
def saved(path):
    cf.save(cf.make_fuser("naive-bayes").fit(VALUES, Y), path)
    return path


def ensemble(*members, **options):
    return cf.FusionClassifier(list(members), "mean", **options).fit(X, SPECIES)


def assert_survives(model, path, rows):
    cf.save(model, path)
    loaded = cf.load(path)
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    return loaded


def read_entries(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_entries(path, entries, *, seal=True, method=ZIP_DEFLATED):
    if seal:
        entries = {**entries, "sha256": model_file.checksum(entries)}
    with ZipFile(path, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def edit(path, change, **options):
    entries = read_entries(path)
    manifest = json.loads(entries["model.json"])
    change(manifest)
    write_entries(path, {**entries, "model.json": json.dumps(manifest).encode()}, **options)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 5, 2**62]),
        np.array(["007", "<b>", "고양이"], dtype=object),
        np.array([b"a", b"b", b"c"]),
        np.array(["2020-01-01", "2021-01-01", "2022-01-01"], dtype="datetime64[D]"),
    ],
)
def test_labels_keep_their_type(labels, path):
    assert_survives(cf.make_fuser("mean").fit(VALUES, labels[Y]), path, VALUES)


def test_options_and_added_attributes_are_kept(path):
    profiles = cf.Profiles(VALUES, tuple("abcd"), [0, 1, 2], y=Y, kinds=("logits",) * 4, positive=1)
    weights = {"a": 1, "b": np.float32(2), "c": 0.5, "d": 0}
    for given in (weights, pd.Series(weights)):
        fuser = cf.make_fuser("mean", weights=given).fit(profiles)
        fuser.error_curve_, fuser.limits_ = np.array([[0.5, np.nan]]), (-np.inf, None)
        loaded = assert_survives(fuser, path, profiles)
        assert (loaded.weights, loaded.limits_) == (weights, (-np.inf, None))
        assert (loaded.member_kinds_, loaded.positive_) == (["logits"] * 4, 1)
        assert_array_equal(loaded.error_curve_, fuser.error_curve_)


def test_costs_given_as_a_frame(path):
    costs = pd.DataFrame([[0, 1, 1], [9, 0, 9], [1, 1, 0]])
    loaded = assert_survives(
        fuser := cf.make_fuser("auto", metric="cost", costs=costs).fit(VALUES, Y), path, VALUES
    )
    assert_array_equal(loaded.fit(VALUES, Y).predict(VALUES), fuser.predict(VALUES))


def test_a_result_saves_its_model(path):
    cf.save(SimpleNamespace(model=cf.make_fuser("max").fit(VALUES, Y)), path)
    assert type(cf.load(path)).__name__ == "Maximum"


def test_the_same_fuser_gives_the_same_bytes(saved, tmp_path):
    cf.save(cf.load(saved), tmp_path / "again.cfz")
    assert (tmp_path / "again.cfz").read_bytes() == saved.read_bytes()


def test_bagged_networks(path):
    assert_survives(cf.BaggedMLP(3, epochs=2, random_state=0).fit(X, SPECIES), path, X)


def test_stacking_with_an_estimator(path):
    fuser = cf.make_fuser("stacking", estimator=RandomForestClassifier(3)).fit(VALUES, Y)
    assert_survives(fuser, path, VALUES)


def test_common_members(path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    members = [
        ("forest", RandomForestClassifier(3), ["a", "c"]),
        ("boosting", HistGradientBoostingClassifier(max_iter=2), slice(0, 2)),
        ("neighbours", KNeighborsClassifier(p=1)),
        ("calibrated", CalibratedClassifierCV(LinearSVC(), cv=2)),
        ("search", GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2)),
        ("frozen", FrozenEstimator(GaussianNB().fit(frame, SPECIES))),
    ]
    model = cf.FusionClassifier(members, cf.make_fuser("median")).fit(frame, SPECIES)
    assert_survives(model, path, frame)


@pytest.mark.parametrize(
    "cv", [KFold(3, shuffle=True), cf.Resampling("k-fold", 3), make_splits(3, SPECIES)]
)
def test_a_loaded_ensemble_can_be_fitted_again(cv, path):
    loaded = assert_survives(ensemble(GaussianNB(), cv=cv), path, X)
    assert loaded.fit(X, SPECIES).score(X, SPECIES) > 0.9


def test_the_default_pool(path):
    table = np.c_[X, SPECIES % 2]
    table[3, 0] = np.nan
    features = (*map(Feature, "abcd"), Feature("e", ("x", "y")))
    members = make_pool("default", cf.Dataset(table, SPECIES, features), 0, epochs=1)
    for _, pipeline in members:
        small = {"n_estimators", "max_leaf_nodes"} & pipeline[-1].get_params().keys()
        pipeline[-1].set_params(**dict.fromkeys(small, 2))
    assert_survives(cf.FusionClassifier(members, "mean").fit(table, SPECIES), path, table)


class OwnClassifier(GaussianNB):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: cf.make_fuser("mean"), "takes a fitted fuser"),
        (lambda: LogisticRegression(max_iter=500).fit(X, SPECIES), "takes a fitted fuser"),
        (lambda: ensemble(OwnClassifier()), "cannot hold .*OwnClassifier"),
        (
            lambda: ensemble(make_pipeline(FunctionTransformer(lambda x: x), GaussianNB())),
            "cannot hold .*lambda",
        ),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(model, message, saved):
    earlier = saved.read_bytes()
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.save(model(), saved)
    assert saved.read_bytes() == earlier
    assert list(saved.parent.iterdir()) == [saved]


def test_an_interrupted_save_leaves_the_earlier_file(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    earlier = saved.read_bytes()
    monkeypatch.setattr(ZipFile, "writestr", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cf.save(cf.load(saved), saved)
    assert saved.read_bytes() == earlier
    assert list(saved.parent.iterdir()) == [saved]


def test_a_fuser_loads_without_skops(saved):
    code = "import sys, classifuse; classifuse.load(sys.argv[1]); sys.exit('skops' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, saved], check=True)


def test_files_that_are_not_models(path):
    with pytest.raises(cf.ClassifuseError, match=r"Cannot read .*No such file"):
        cf.load(path)
    with pytest.raises(cf.ClassifuseError, match="Cannot read"):
        cf.load(path.parent)
    np.savez(other := io.BytesIO(), VALUES)
    for content in (b"", b"id,label\n", pickle.dumps(GaussianNB()), other.getvalue()):
        path.write_bytes(content)
        with pytest.raises(cf.ClassifuseError, match="not a classifuse model file"):
            cf.load(path)


@pytest.mark.parametrize(
    ("change", "seal", "message"),
    [
        (lambda m: m.update(version=2), False, "newer classifuse, in format 2"),
        (lambda m: m["model"]["fitted"].update(n_members_=9), False, "checksum"),
        (lambda m: m["model"].update({"class": "collections.Counter"}), True, "does not know"),
        (lambda m: m["model"]["fitted"].update(__class__=1), True, "attribute"),
        (lambda m: m["model"]["fitted"].update(predict=1), True, "attribute"),
        (lambda m: m.update(model=[1]), True, "no fitted model"),
    ],
)
def test_edited_files(change, seal, message, saved):
    edit(saved, change, seal=seal)
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.load(saved)


def test_a_pickled_array_is_refused(saved):
    np.save(pickled := io.BytesIO(), np.array([{}], dtype=object))
    write_entries(saved, {**read_entries(saved), "0.npy": pickled.getvalue()})
    with pytest.raises(cf.ClassifuseError, match="allow_pickle"):
        cf.load(saved)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: skops.io.dumps(OwnClassifier()), "Untrusted types"),
        (lambda: skops.io.dumps(GaussianNB(), compression=ZIP_DEFLATED), "compressed twice"),
    ],
)
def test_a_swapped_member_is_refused(content, message, path):
    cf.save(ensemble(GaussianNB()), path)
    entries = read_entries(path)
    write_entries(path, entries | {name: content() for name in entries if name.endswith("skops")})
    with pytest.raises(cf.ClassifuseError, match=message):
        cf.load(path)


def test_only_members_depend_on_the_version_of_scikit_learn(saved, tmp_path, monkeypatch):
    cf.save(ensemble(GaussianNB()), with_members := tmp_path / "members.cfz")
    written = sklearn.__version__
    monkeypatch.setattr(sklearn, "__version__", "99.0.0")
    assert cf.load(saved).n_members_ == 4
    with pytest.raises(cf.ClassifuseError, match=f"pip install scikit-learn=={written}"):
        cf.load(with_members)
    patched = ".".join([*written.split(".")[:2], "99"])
    monkeypatch.setattr(sklearn, "__version__", patched)
    monkeypatch.setattr(sklearn.base, "__version__", patched)
    assert cf.load(with_members).score(X, SPECIES) > 0.9


def test_the_unpacked_size_is_limited(saved, monkeypatch):
    fuser, entries = cf.load(saved), read_entries(saved)
    write_entries(saved, entries, method=ZIP_BZIP2)
    with pytest.raises(cf.ClassifuseError, match="compressed in an unknown way"):
        cf.load(saved)
    monkeypatch.setattr(model_file, "MAX_UNPACKED_BYTES", 100_000)
    write_entries(saved, {**entries, "padding": bytes(100_000)})
    with pytest.raises(cf.ClassifuseError, match=r"unpacked bytes .* the limit is 100,000"):
        cf.load(saved)
    fuser.padding_ = np.zeros(100_000)
    with pytest.raises(cf.ClassifuseError, match="unpacked bytes in this model"):
        cf.save(fuser, saved)


def test_damage_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), cf.load(saved).predict_proba(VALUES)
    rng, refused = np.random.default_rng(0), 0
    for at in rng.integers(len(whole), size=150):
        flipped = whole[:at] + bytes([whole[at] ^ rng.integers(1, 256)]) + whole[at + 1 :]
        for content in (whole[:at], flipped):
            saved.write_bytes(content)
            try:
                assert_array_equal(cf.load(saved).predict_proba(VALUES), expected)
            except cf.ClassifuseError:
                refused += 1
    assert refused > 200


def spoiled(value):
    """Arrays and counts of the wrong size, type or range."""
    if isinstance(value, int):
        return [-1, 10**6, 0.5]
    wrong = [value[None], value.astype(str)]
    wrong += [value.take(range(n - 1), axis) for axis, n in enumerate(value.shape) if n]
    if value.dtype.kind == "f" and value.size:
        wrong.append(value * np.nan)
    return wrong + ([value + 10**6, -1 - value] if value.dtype.kind == "i" else [])


@pytest.mark.parametrize("name", [*FUSERS, "BaggedMLP"])
def test_arrays_that_do_not_fit_together_never_reach_a_kernel(name, path):
    model = cf.load(FOLDER / f"{name}.cfz")
    never_indexed_by = {"classes_", "counts_", "accuracy_", "contributions_", "epochs_"}
    if name == "log-linear":
        never_indexed_by.add("weights_")
    if name in ("min", "max", "median", "product", "trimmed-mean"):
        never_indexed_by.add("n_members_")  # These rules work for any number.
    for key, value in list(vars(model).items()):
        if key.endswith("_") and key not in never_indexed_by and type(value) in (np.ndarray, int):
            for wrong in spoiled(value):
                setattr(model, key, wrong)
                cf.save(model, path)
                with pytest.raises(cf.ClassifuseError, match="does not fit the rest"):
                    cf.load(path)
            setattr(model, key, value)
