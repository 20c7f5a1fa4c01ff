"""Figures for any classifier's predictions. An undefined figure is a NaN that holds its reason."""

from classifuse.metrics.counts import ConfusionMatrix
from classifuse.metrics.curves import (
    equal_error_rate,
    find_threshold,
    precision_recall_curve,
    roc_curve,
)
from classifuse.metrics.diversity import pairwise_diversity
from classifuse.metrics.named import METRICS, Metric, get_metric, score, title_of
from classifuse.metrics.of_labels import (
    accuracy,
    average_rates,
    balanced_accuracy,
    class_rates,
    confusion_matrix,
    error,
    expected_cost,
    f1,
    kappa,
    macro_f1,
    mcc,
)
from classifuse.metrics.of_scores import (
    average_precision,
    brier_score,
    calibration_curve,
    calibration_error,
    log_loss,
    roc_auc,
    top_k_accuracy,
)
from classifuse.metrics.predictions import Predictions
from classifuse.metrics.prepared import Prepared, Units, prepare
from classifuse.metrics.undefined import Undefined

__all__ = [
    "METRICS",
    "ConfusionMatrix",
    "Metric",
    "Predictions",
    "Prepared",
    "Undefined",
    "Units",
    "accuracy",
    "average_precision",
    "average_rates",
    "balanced_accuracy",
    "brier_score",
    "calibration_curve",
    "calibration_error",
    "class_rates",
    "confusion_matrix",
    "equal_error_rate",
    "error",
    "expected_cost",
    "f1",
    "find_threshold",
    "get_metric",
    "kappa",
    "log_loss",
    "macro_f1",
    "mcc",
    "pairwise_diversity",
    "precision_recall_curve",
    "prepare",
    "roc_auc",
    "roc_curve",
    "score",
    "title_of",
    "top_k_accuracy",
]
