"""Write the sample model files that are missing, each with its predictions.

    python -m tests.io.make_samples

A sample that exists is never replaced: it stands for the files that users already have.
"""

import json
from pathlib import Path

import numpy as np

import classifuse as cf
from classifuse.dataset import Feature
from classifuse.fusion import FUSERS
from classifuse.io.table_model import TableModel
from tests.fusion.generated import pool

FOLDER = Path(__file__).parent / "format-1"
CLASSES = np.array(["cat", "dog", "fox"])
MEMBERS = ("forest", "linear", "network", "neighbours")
TABLE_MODELS = ("BaggedMLP", "FusionClassifier", "TableModel")


def _networks():
    return cf.BaggedMLP(n_members=3, epochs=20, random_state=0)


def _fit(name):
    if name in FUSERS:
        values, y = pool(rows=45, missing=0.1)
        profiles = cf.Profiles(values, MEMBERS, CLASSES, y=CLASSES[y])
        return cf.make_fuser(name, random_state=0).fit(profiles)
    values, y = pool(rows=45)
    model = _networks()
    if name != "BaggedMLP":
        model = cf.FusionClassifier(model, "dt", cv=2, random_state=0)
    model.fit(values[:, 0], CLASSES[y])
    return TableModel(model, tuple(map(Feature, "xyz"))) if name == "TableModel" else model


def predictions(name, model):
    """What a sample model says about the stored rows."""
    rows = np.load(FOLDER / "rows.npy")
    if name in TABLE_MODELS:
        model, rows = getattr(model, "classifier", model), np.nan_to_num(rows[:, 0])
    else:
        rows = cf.Profiles(rows, MEMBERS, CLASSES)
    return {
        "labels": model.predict(rows).tolist(),
        "probabilities": model.predict_proba(rows).round(8).tolist(),
    }


def main():
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "rows.npy").exists():
        np.save(FOLDER / "rows.npy", pool(rows=12, seed=1, missing=0.15)[0])
    for name in (*FUSERS, *TABLE_MODELS):
        if not (path := FOLDER / f"{name}.cfz").exists():
            model = _fit(name)
            cf.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(predictions(name, model)) + "\n")


if __name__ == "__main__":
    main()
