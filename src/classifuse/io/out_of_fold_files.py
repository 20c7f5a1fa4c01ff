"""Writing each member's predictions as a file that `compare` reads back."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from classifuse.atomic import check_outputs
from classifuse.errors import ClassifuseError
from classifuse.io.output import as_column, write_table
from classifuse.profiles import Profiles


def check_folder(folder: str | PathLike[str]) -> None:
    """Make the folder if need be, and refuse one that cannot be written to."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClassifuseError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    check_outputs([Path(folder, "member.csv")])


def write_members(
    profiles: Profiles, folder: str | PathLike[str], inputs: Sequence[str | PathLike[str]] = ()
) -> None:
    """Write `<member>.csv` for each member, with what the profiles know about their rows."""
    paths = [Path(folder, f"{quote(name, safe=' ')}.csv") for name in profiles.members]
    check_outputs(paths, inputs)
    about_rows = {
        "id": profiles.ids,
        "repeat": profiles.repeats,
        "fold": profiles.folds,
        "group": profiles.groups,
        "sample_weight": profiles.sample_weight,
        "y_true": profiles.y,
    }
    shared = {name: as_column(values) for name, values in about_rows.items() if values is not None}
    for member, path in enumerate(paths):
        scores = {
            f"prob_{name}": as_column(profiles.values[:, member, i])
            for i, name in enumerate(profiles.classes)
        }
        write_table([shared | scores], path)
