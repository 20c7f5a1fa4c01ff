"""How much soft-knt's score on the sixteen pools owes to its seed and to its constants."""

import numpy as np

import classifuse as cf
from benchmarks.harness import DATA, print_table

# Each constant is moved alone, to either side of its default.
VARIANTS = {
    "defaults": {},
    "k = 10": {"k": 10},
    "10 templates a class": {"templates_per_class": 10},
    "40 templates a class": {"templates_per_class": 40},
    "floor 0.001": {"_floor": 1e-3},
    "floor 0.00001": {"_floor": 1e-5},
    "ridge 1": {"_ridge": 1.0},
    "ridge 100": {"_ridge": 100.0},
}
SEEDS = range(3)


def error_and_loss(probabilities, y):
    chances = np.clip(probabilities[np.arange(len(y)), y], 1e-6, 1)
    return np.array([(probabilities.argmax(axis=1) != y).mean() + 0.001, -np.log(chances).mean()])


def log_ratios(pool, settings, seed):
    """The logs of the error ratio and the log-loss ratio against the mean."""
    profiles, y = pool["profiles"], pool["y"]
    fuser = cf.make_fuser("soft-knt", random_state=seed)
    vars(fuser).update(settings)
    fused = np.empty((len(y), profiles.shape[2]))
    for fold in range(5):
        test = pool["fold"] == fold
        fuser.fit(profiles[~test], y[~test], classes=np.arange(profiles.shape[2]))
        fused[test] = fuser.predict_proba(profiles[test])
    return np.log(error_and_loss(fused, y) / error_and_loss(profiles.mean(axis=1), y))


def row(name, logs):
    """A table row from (seeds, pools, 2) log ratios."""
    by_seed = np.exp(logs[:, :, 0].mean(axis=1))
    error, loss = np.exp(logs.mean(axis=(0, 1)))
    return name, f"{error:.3f}", f"{by_seed.min():.3f} to {by_seed.max():.3f}", f"{loss:.3f}"


def main() -> None:
    pools = {path.stem: dict(np.load(path)) for path in sorted((DATA / "pools").glob("*.npz"))}
    if not pools:
        print(f"Skipped: there are no pools in {DATA}.")
        return
    logs = np.array(
        [
            [[log_ratios(pool, settings, seed) for pool in pools.values()] for seed in SEEDS]
            for settings in VARIANTS.values()
        ]
    )
    errors = logs[..., 0].mean(axis=1)
    chosen = (errors.sum(axis=1, keepdims=True) - errors).argmin(axis=0)
    held_out = np.stack([logs[variant, :, pool] for pool, variant in enumerate(chosen)], axis=1)
    rows = [row(name, each) for name, each in zip(VARIANTS, logs, strict=True)]
    rows.append(row("chosen on the other 15 pools", held_out))
    for name in ("pc1", "titanic"):
        rows.append(row(f"defaults, `{name}` alone", logs[0][:, [list(pools).index(name)]]))
    others = [index for index, name in enumerate(pools) if name != "tic-tac-toe"]
    rows.append(row("defaults, without `tic-tac-toe`", logs[0][:, others]))
    header = ("Constants", "Error ratio (target 0.93)", "Over three seeds", "Log-loss ratio")
    print_table("`soft-knt` against `mean`", header, rows)


if __name__ == "__main__":
    main()
