"""The study of Min and Cho (2008): its settings and its table.

Our copy of the paper lost every digit 1. They are restored here from the sample counts, and the
oracle's figures for phoneme and clouds may each lack a leading one.
"""

from typing import NamedTuple

FOLDS = 10
COLUMNS = ("majority", "min", "max", "mean", "dt", "mudt", "knt", "oracle")
# The paired t-tests of knt against these methods had p below these bounds.
P_BELOW = {"mean": 0.02, "dt": 0.002, "mudt": 0.007}
SETS_WON = 6
FLAT_FROM_MEMBERS = 10


class Published(NamedTuple):
    """One data set's network size, its k, and its error in percent for each of COLUMNS."""

    hidden: int
    epochs: int
    k: int
    percent: tuple[float, ...]

    @property
    def errors(self) -> dict[str, float]:
        return {
            name: round(cell / 100, 4) for name, cell in zip(COLUMNS, self.percent, strict=True)
        }


PUBLISHED = {
    "breast-cancer": Published(5, 20, 10, (3.09, 2.94, 2.94, 2.94, 2.79, 4.56, 2.79, 1.32)),
    "ionosphere": Published(10, 40, 1, (10.00, 9.15, 8.86, 10.00, 10.00, 7.72, 7.72, 1.72)),
    "iris": Published(5, 80, 10, (3.33, 3.33, 4.00, 2.67, 2.67, 4.67, 3.33, 1.33)),
    "satellite": Published(15, 30, 10, (10.56, 11.20, 11.25, 10.42, 10.64, 11.38, 10.37, 2.44)),
    "segmentation": Published(15, 20, 10, (5.89, 6.36, 5.58, 5.54, 5.54, 3.77, 5.41, 1.17)),
    "sonar": Published(10, 60, 1, (14.50, 19.00, 17.50, 14.00, 14.50, 16.00, 16.00, 2.00)),
    "phoneme": Published(5, 30, 1, (19.82, 19.74, 19.74, 19.67, 19.61, 19.35, 19.35, 6.89)),
    "texture": Published(20, 40, 10, (0.31, 0.44, 0.42, 0.33, 0.33, 0.36, 0.33, 0.04)),
    "clouds": Published(5, 20, 1, (20.54, 20.70, 20.70, 20.64, 20.42, 18.10, 18.10, 5.30)),
    "concentric": Published(5, 20, 1, (2.28, 2.44, 2.44, 2.16, 2.04, 1.24, 1.24, 0.00)),
}
