"""Fusers reduce (samples, members, classes) to (samples, classes). This is the table of them."""

import re
from dataclasses import replace
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from classifuse.errors import ClassifuseError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from classifuse.arrays import Floats
    from classifuse.fusion.base import Fuser
    from classifuse.profiles import Profiles

# Name -> "module.Class" in this package. A module loads when one of its fusers is asked for.
FUSERS = {
    "auto": "auto.Auto",
    "majority": "rules.Majority",
    "min": "rules.Minimum",
    "max": "rules.Maximum",
    "mean": "rules.Mean",
    "median": "rules.Median",
    "product": "rules.Product",
    "trimmed-mean": "rules.TrimmedMean",
    "borda": "rules.Borda",
    "weighted-majority": "weighted.WeightedMajority",
    "weighted-mean": "weighted.WeightedMean",
    "best-member": "weighted.BestMember",
    "bks": "votes.BehaviourKnowledgeSpace",
    "naive-bayes": "votes.NaiveBayes",
    "rank-mean": "rank_mean.RankMean",
    "dempster-shafer": "dempster_shafer.DempsterShafer",
    "stacking": "stacking.Stacking",
    "greedy": "greedy.GreedySelection",
    "log-linear": "log_linear.LogLinearPool",
    "dt": "templates.DecisionTemplates",
    "mudt": "templates.MultipleDecisionTemplates",
    "knt": "templates.KNearestTemplates",
    "soft-knt": "soft_templates.SoftNearestTemplates",
    "ola": "dynamic.OverallLocalAccuracy",
    "knora-e": "dynamic.KnoraEliminate",
    "knora-u": "dynamic.KnoraUnion",
}
DEFAULT_FUSER = "auto"
PAPER_FUSERS = ("majority", "min", "max", "mean", "bks", "dt", "mudt", "knt")


def fuser_name(name: str) -> str:
    """The table's spelling of a name given in any case, or with `_` or a space for `-`."""
    spelled = re.sub("[_ ]", "-", str(name).lower())
    if spelled not in FUSERS:
        raise ClassifuseError(f"There is no method {name!r}. Choose from: {', '.join(FUSERS)}.")
    return spelled


def fuser_class(name: str) -> "type[Fuser]":
    """The class behind a name in the table."""
    module, _, class_name = FUSERS[fuser_name(name)].partition(".")
    found: type[Fuser] = getattr(import_module(f"{__name__}.{module}"), class_name)
    return found


def make_fuser(name: str = DEFAULT_FUSER, **options: Any) -> "Fuser":
    """Make a fuser by name. Every fuser takes `random_state` and `n_jobs`."""
    cls = fuser_class(name)
    known = signature(cls).parameters
    for option in options:
        if option not in known:
            raise ClassifuseError(
                f"{name} has no option {option!r}. Its options are: {', '.join(known)}."
            )
    return cls(**options)


def fuse(profiles: "ArrayLike | Profiles", method: str = "mean", **options: Any) -> "Floats":
    """Apply a fixed rule, which needs no labels: (samples, members, classes) to probabilities."""
    from classifuse.fusion.inputs import check_values
    from classifuse.profiles import Profiles

    rows = profiles if isinstance(profiles, Profiles) else check_values(profiles)
    names = replace(rows[:0], y=None) if isinstance(rows, Profiles) else rows[:0]
    return make_fuser(method, **options).fit(names).predict_proba(rows)


def __getattr__(name: str) -> Any:
    if name == "oracle_error":
        return getattr(import_module(f"{__name__}.oracle"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
