"""Writing files so that an interruption leaves the earlier file whole."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from classifuse.errors import ClassifuseError


@contextmanager
def atomic_output(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` only when the block completes."""
    check_outputs([path])
    target = Path(path).resolve()  # Write through a link, rather than over it.
    partial = target.with_name(f".classifuse-{secrets.token_hex(6)}.partial")
    try:
        with _draft(partial) as draft:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _draft(name: Path) -> Iterator[Path]:
    """A new file that has `name` after the block.

    On Linux it has no name until then, so that even `kill -9` leaves no half-written file.
    """
    try:
        descriptor = os.open(name.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):
        descriptor = None
    if descriptor is None:
        name.touch()
        yield name
        return
    try:
        unnamed = Path(f"/proc/self/fd/{descriptor}")
        yield unnamed
        os.link(unnamed, name, src_dir_fd=descriptor)  # With a dir_fd, the link is followed.
    finally:
        os.close(descriptor)


def check_outputs(
    outputs: Iterable[str | PathLike[str]], inputs: Iterable[str | PathLike[str]] = ()
) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    sources = [Path(source) for source in inputs if os.path.exists(source)]  # noqa: PTH110
    taken: set[Path] = set()
    for output in outputs:
        try:
            target = Path(output).resolve()
            if target in taken:
                raise ClassifuseError(f"{output} is named for two outputs. Give each its own path.")
            taken.add(target)
            if target.exists():
                _check_replaceable(output, target, sources)
            tempfile.TemporaryFile(dir=target.parent).close()
        except OSError as error:
            raise _cannot_write(output, error) from error


def _check_replaceable(output: str | PathLike[str], target: Path, sources: list[Path]) -> None:
    if any(target.samefile(source) for source in sources):
        raise ClassifuseError(f"{output} is also an input. Choose another output path.")
    if not target.is_file():
        raise ClassifuseError(f"Cannot write {output}: it is a folder or a device, not a file.")
    if not os.access(target, os.W_OK):
        raise ClassifuseError(f"Cannot write {output}: the file is read-only.")


def _cannot_write(path: str | PathLike[str], error: OSError) -> ClassifuseError:
    missing = isinstance(error, FileNotFoundError)
    reason = "its folder does not exist" if missing else error.strerror or str(error)
    return ClassifuseError(f"Cannot write {path}: {reason}.")
