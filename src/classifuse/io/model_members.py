"""scikit-learn estimators inside a model file, through skops and a fixed list of trusted types."""

import io
import warnings
from typing import Any
from zipfile import ZipFile

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from classifuse.errors import ClassifuseError, listing

# skops itself trusts scikit-learn's public estimators and NumPy's arrays. These are the parts
# that common estimators are made of. A file can never add to this list.
_TRUSTED_BY_MODULE = {
    "classifuse.members.bagged_mlp": "BaggedMLP",
    "classifuse.members.svm": "CoupledSVM",
    "functools": "partial",  # What it wraps must be trusted too.
    "numpy": "dtype",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum "
    "RationalQuadratic WhiteKernel",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score brier_score_loss "
    "f1_score log_loss matthews_corrcoef precision_score recall_score",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 "
    "MinkowskiDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut "
    "LeaveOneOut PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit "
    "StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}
_TRUSTED = [
    f"{module}.{name}" for module, names in _TRUSTED_BY_MODULE.items() for name in names.split()
]
_REMEDY = (
    "Use scikit-learn's own estimators, or keep the members yourself and save only the fuser "
    "(a FusionClassifier's fuser_)."
)


def dump_estimator(estimator: Any) -> tuple[bytes, str]:
    """The estimator's bytes, which are known to load, and the version of scikit-learn they need."""
    import skops.io  # It imports all of scikit-learn, which a saved fuser does not need.

    name = type(estimator).__name__
    try:
        content: bytes = skops.io.dumps(estimator)
        skops.io.loads(content, trusted=_TRUSTED)
    except skops.io.exceptions.UntrustedTypesFoundException:
        unknown = sorted(set(skops.io.get_untrusted_types(data=content)) - set(_TRUSTED))
        raise ClassifuseError(
            f"Cannot save the {name} in this model: a model file runs no code, so it cannot hold "
            f"{listing(unknown)}. {_REMEDY}"
        ) from None
    except Exception as error:  # An estimator's own methods run here, and may raise anything.
        raise ClassifuseError(f"Cannot save the {name} in this model: {error} {_REMEDY}") from error
    return content, sklearn.__version__


def load_estimator(content: bytes, version: str) -> Any:
    """The estimator that `dump_estimator` wrote under that version of scikit-learn."""
    # Fitted estimators may predict differently, without an error, under another feature release.
    if version.split(".")[:2] != sklearn.__version__.split(".")[:2]:
        raise ClassifuseError(
            f"This model holds estimators from scikit-learn {version}, but {sklearn.__version__} "
            f"is installed. Run pip install scikit-learn=={version}, or train the model again."
        )
    with ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
    # The size limit saw only these bytes, so they must not unpack to more.
    if any(e.compress_type for e in entries) or sum(e.file_size for e in entries) > len(content):
        raise ValueError("an estimator in it is compressed twice")

    import skops.io

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return skops.io.loads(content, trusted=_TRUSTED)
