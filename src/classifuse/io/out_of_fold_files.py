"""Writing each member's predictions as a file that `compare` reads back."""

import os
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from urllib.parse import quote

from classifuse.atomic import check_outputs
from classifuse.errors import ClassifuseError
from classifuse.io.output import as_column, write_table
from classifuse.profiles import Profiles


def check_folder(
    folder: str | PathLike[str],
    members: Sequence[str] = ("member",),
    inputs: Sequence[str | PathLike[str]] = (),
) -> None:
    """Refuse a folder that cannot take these members' files, or in which one is an input.

    The folder is not made yet, so that work which fails leaves nothing behind.
    """
    if os.path.isdir(folder):  # noqa: PTH112
        check_outputs([_file_of(name, folder) for name in members], inputs)
        return
    wanted = Path(folder).absolute()
    nearest = next(path for path in (wanted, *wanted.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _cannot_make(folder, error) from error


def write_members(profiles: Profiles, folder: str | PathLike[str]) -> None:
    """Write `<member>.csv` for each member, with what the profiles know about their rows."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _cannot_make(folder, error) from error
    about_rows = {
        "id": profiles.ids,
        "repeat": profiles.repeats,
        "fold": profiles.folds,
        "group": profiles.groups,
        "sample_weight": profiles.sample_weight,
        "y_true": profiles.y,
    }
    shared = {name: as_column(values) for name, values in about_rows.items() if values is not None}
    for member, title in enumerate(profiles.members):
        scores = {
            f"prob_{name}": as_column(profiles.values[:, member, i])
            for i, name in enumerate(profiles.classes)
        }
        write_table([shared | scores], _file_of(title, folder))


def _file_of(member: str, folder: str | PathLike[str]) -> Path:
    return Path(folder, f"{quote(member, safe=' ')}.csv")


def _cannot_make(folder: str | PathLike[str], error: OSError) -> ClassifuseError:
    return ClassifuseError(f"Cannot make the folder {folder}: {error.strerror}.")
