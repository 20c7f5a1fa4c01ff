"""Speed of the template fusers and of dynamic selection, beside their peers.

DESlib 0.3.7 needs scikit-learn 1.6.1, so it runs in an environment of its own: set DESLIB_PYTHON
to that environment's interpreter.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import faiss
import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import classifuse as cf
from benchmarks.harness import make_pool, print_table, race

HEADER = ("Work", "Ours", "Peer", "Peer's time", "Speed-up", "Target")
ROWS, MEMBERS, CLASSES, PER_CLASS, K = 100_000, 25, 10, 20, 10


def settled_race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict:
    """Time each in turn, once the threads that the last one left spinning have gone to sleep."""
    times = {}
    for name, work in contenders.items():
        time.sleep(0.2)
        times |= race({name: work}, rounds)
    return times


def shown(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def against(work: str, times: Mapping[str, float], targets: Mapping[str, str]) -> list[tuple]:
    ours = times["ours"]
    return [
        (work, shown(ours), peer, shown(times[peer]), f"{times[peer] / ours:.1f}×", target)
        for peer, target in targets.items()
    ]


def scikit_learn_centres(points):
    return KMeans(PER_CLASS, n_init=1, random_state=0).fit(points).cluster_centers_


def faiss_centres(points):
    kmeans = faiss.Kmeans(points.shape[1], PER_CLASS, seed=0)
    kmeans.train(points)
    return kmeans.centroids


def templates() -> None:
    profiles, y = make_pool(2 * ROWS, MEMBERS, CLASSES)
    (train, test), (y_train, y_test) = np.split(profiles, 2), np.split(y, 2)
    flat_train, flat_test = train.reshape(ROWS, -1), test.reshape(ROWS, -1)
    knt, dt = cf.make_fuser("knt", k=K), cf.make_fuser("dt").fit(train, y_train)
    found = {}

    def fit_peer(name, centres):
        found[name] = np.vstack([centres(flat_train[y_train == c]) for c in range(CLASSES)])

    times = settled_race(
        {
            "ours": lambda: knt.fit(train, y_train),
            "scikit-learn": partial(fit_peer, "scikit-learn", scikit_learn_centres),
            "faiss": partial(fit_peer, "faiss", faiss_centres),
        },
        rounds=2,
    )
    rows = against("`knt` fit", times, {"scikit-learn": "8×", "faiss": "1×"})

    found["ours"] = ours = knt.templates_.reshape(-1, MEMBERS * CLASSES).astype(np.float32)
    means = dt.templates_.reshape(CLASSES, -1).astype(np.float32)
    index = faiss.IndexFlatL2(ours.shape[1])
    index.add(ours)
    voters = KNeighborsClassifier(K, algorithm="brute")
    voters.fit(ours, knt.template_classes_)
    times = settled_race(
        {
            "ours": lambda: knt.predict(test),
            "scikit-learn": lambda: voters.predict(flat_test),
            "faiss, search only": lambda: index.search(flat_test, K),
            "bare product": lambda: flat_test @ ours.T,
        }
    )
    targets = {"scikit-learn": "", "faiss, search only": "1×; goal 2×", "bare product": ""}
    rows += against("`knt` predict", times, targets)
    times = settled_race(
        {"ours": lambda: dt.predict(test), "bare product": lambda: flat_test @ means.T}, rounds=7
    )
    rows += against("`dt` predict", times, {"bare product": "0.5×"})

    linear = LogisticRegression().fit(flat_train[:500], y_train[:500])
    soft = cf.make_fuser("soft-knt").fit(train, y_train)

    def singly(model, data):
        return [model.predict_proba(data[row : row + 1]) for row in range(1000)]

    for name, fuser in {"dt": dt, "knt": knt, "soft-knt": soft}.items():
        peer = "logistic regression"
        times = race(
            {"ours": partial(singly, fuser, test), peer: partial(singly, linear, flat_test)}
        )
        rows += against(f"`{name}`, 1,000 single rows", times, {peer: "10×"})
    print_table("Templates: 100,000 rows × 25 members × 10 classes, k = 10", HEADER, rows)

    # One voter for all, so that only the templates differ.
    errors = {
        name: 1 - voters.fit(centres, knt.template_classes_).score(flat_test, y_test)
        for name, centres in found.items()
    }
    print_table(
        "Test error of each library's templates",
        ("Templates from", "Error", "Standard error"),
        [(name, f"{e:.2%}", f"{(e * (1 - e) / ROWS) ** 0.5:.2%}") for name, e in errors.items()],
    )


def other_shapes() -> None:
    rows = []
    for shape in [(100, 5, 2), (5_000, 200, 5), (20_000, 2, 1_000), (2_000_000, 5, 4)]:
        profiles, y = make_pool(*shape)
        some = profiles[: max(100, 4_000_000 // shape[2] ** 2)]
        for name, options in {"dt": {}, "knt": {"k": K}}.items():
            fuser = cf.make_fuser(name, **options)
            times = race(
                {"fit": partial(fuser.fit, profiles, y), "predict": partial(fuser.predict, some)}, 2
            )
            size = "{:,} × {} × {:,}".format(*shape)
            each = f"{times['predict'] / len(some) * 1e6:.3g} µs"
            rows.append((size, f"`{name}`", shown(times["fit"]), each))
    print_table("Templates on other shapes", ("Profiles", "Fuser", "Fit", "Predict, a row"), rows)


def fit_and_predict(name, profiles, y, features, cut):
    """The test error of one of our fusers."""
    train, test = (None, None) if features is None else np.split(features, [cut])
    fuser = cf.make_fuser(name).fit(profiles[:cut], y[:cut], features=train)
    return (fuser.predict(profiles[cut:], features=test) != y[cut:]).mean()


def dynamic_selection(interpreter: str) -> None:
    ours = {"OLA": "ola", "KNORA-E": "knora-e", "KNORA-U": "knora-u", "KNOP": "knora-u"}
    rows = []
    for shape, n_features, methods in [
        ((2_500, 10, 5), 10, list(ours)),
        ((50_000, 10, 5), 4, ["KNORA-U"]),
        ((100_000, 25, 10), 4, ["KNORA-U"]),
        ((100_000, 25, 10), 20, list(ours)),
        ((100_000, 25, 10), 100, ["KNORA-U"]),
    ]:
        profiles, y = make_pool(*shape)
        n_rows, _, n_classes = shape
        rng, cut = np.random.default_rng(1), n_rows * 4 // 5
        features = rng.normal(size=(n_classes, n_features))[y]
        features += rng.normal(size=features.shape)
        with tempfile.TemporaryDirectory() as folder:
            path, script = Path(folder, "pool.npz"), Path(__file__).with_name("deslib_timing.py")
            np.savez(path, profiles=profiles, features=features, y=y)
            command = [interpreter, "-Wignore::FutureWarning", script, path, str(cut), *methods]
            results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        size = "{:,} × {} × {}".format(*shape)
        for method, (seconds, error) in results.items():
            space = None if method == "KNOP" else features
            work = partial(fit_and_predict, ours[method], profiles, y, space, cut)
            our_error, our_seconds = work(), race({"ours": work})["ours"]
            among = "profiles" if space is None else f"{n_features} features"
            figures = (shown(our_seconds), shown(seconds), f"{seconds / our_seconds:.1f}×", "10×")
            rows.append((method, size, among, *figures, f"{our_error:.1%}", f"{error:.1%}"))
    print_table(
        "Dynamic selection: fit on 4/5 of the rows and predict the rest",
        (
            "Method",
            "Profiles",
            "Among",
            "Ours",
            "DESlib",
            "Speed-up",
            "Target",
            "Error",
            "DESlib's",
        ),
        rows,
    )


def main() -> None:
    templates()
    other_shapes()
    if interpreter := os.environ.get("DESLIB_PYTHON"):
        dynamic_selection(interpreter)
    else:
        print("\nDynamic selection was skipped: set DESLIB_PYTHON to a Python that has DESlib.")


if __name__ == "__main__":
    main()
