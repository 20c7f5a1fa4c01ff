"""How people and their tools name columns. Names are compared as lower-case words."""

import re
from functools import lru_cache

from classifuse.limits import MAX_COLUMNS

# Whole names, the surest first.
ROLES = {
    "id": (
        "row", "row index", "row ids", "row id", "id", "ids", "index", "idx", "key", "uid", "uuid",
        "row names", "rownames", "filename", "file name", "file", "path",
    ),
    "target": (
        "y true", "true label", "true labels", "true class", "true y", "ground truth", "truth",
        "true", "actual", "actual label", "actual class", "obs", "observed", "gold", "gold label",
        "gt", "y test", "y val", "y valid", "y train", "target", "targets", "label", "labels",
        "label ids", "class", "y", "outcome",
    ),
    "prediction": (
        "prediction label", "pred class", "predicted class", "pred label", "predicted label",
        "prediction", "predictions", "predicted", "predict", "pred", "preds", "y pred", "y hat",
        "yhat", "response",
    ),
    "fold": ("fold", "folds", "kfold", "k fold", "cv fold", "fold id", "resample", "iteration"),
    "repeat": ("repeat", "repeats", "repetition", "rep", "repeat id", "cv repeat"),
    "group": ("group", "groups", "group id"),
    "weight": ("sample weight", "sample weights", "case weights"),
    "member_column": (
        "model", "member", "model name", "model id", "classifier", "learner", "learner id",
        "estimator", "wflow id",
    ),
}  # fmt: skip

# Words within a name.
PROBABILITY_WORDS = {"p", "pr", "prob", "probs", "proba", "probas", "probability", "probabilities"}
LOGIT_WORDS = {"logit", "logits", "margin", "decision", "logodds", "log", "logprob", "logprobs"}
SCORE_WORDS = {"score", "scores", "pred", "preds", "predict", "predicted", "prediction"}
SCORE_WORDS |= {"predictions", "oof", "class", "confidence"} | PROBABILITY_WORDS | LOGIT_WORDS

NEGATIVE_WORDS = {"neg", "negative", "not", "non", "no"}

# In a table of features, rows that share one of these, or its id, are a group.
SUBJECT_WORDS = ({"patient"}, {"subject"}, {"participant"}, {"speaker"}, {"user"}, {"customer"})

# A lone score under these names is the confidence in the predicted class, whichever that is.
CONFIDENCE_NAMES = ("prediction score", "confidence", "conf", "max prob", "top prob")

# Cells. In a column of labels, only an empty cell and ? are surely missing: NA can be a class.
MISSING = r"(?i)^(|\?|na|n/a|#n/a|<na>|nan|null|none|-|–|—|\.|\\n)$"
FOLD_CELL = r"(?i)^(fold|resample) ?[0-9]+(\.rep[0-9]+)?$"
REPEAT_CELL = r"(?i)rep(?:eat)? ?(?P<repeat>[0-9]+)$"


@lru_cache(maxsize=MAX_COLUMNS)
def words(name: str) -> tuple[str, ...]:
    """Split at punctuation and capitals: `.pred_class` and `PredClass` give the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


def rank(name: str, role: str) -> int | None:
    """How sure it is that a column of this name has this role: 0 is surest, None is not at all."""
    ranks = _RANKS[role]
    found = ranks.get("".join(words(name)))
    if found is None and role == "id" and words(name)[-1:] == ("id",):
        return len(ranks)
    return found


@lru_cache(maxsize=MAX_COLUMNS)
def is_conventional(name: str) -> bool:
    """Whether this is the usual name of any role."""
    return any(rank(name, role) is not None for role in ROLES)


def is_sure_truth(name: str) -> bool:
    """Whether only the truth has this name. Submissions put predictions under `target` too."""
    found = rank(name, "target")
    return found is not None and found < _RANKS["target"]["target"]


_RANKS = {
    role: {name.replace(" ", ""): names.index(name) for name in names}
    for role, names in ROLES.items()
}
