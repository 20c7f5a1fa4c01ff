"""Saving and loading models: a versioned zip of JSON and arrays, with no pickle in it."""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from classifuse import __version__
from classifuse.atomic import atomic_output
from classifuse.errors import ClassifuseError
from classifuse.io.model_state import Decoder, Encoder, is_fitted_model
from classifuse.limits import MAX_UNPACKED_BYTES, check_limit

FORMAT = "classifuse model"
VERSION = 1

_MANIFEST, _CHECKSUM = "model.json", "sha256"
_MAX_MANIFEST_BYTES = 2**26  # JSON takes many times its size once it is parsed.


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a model to one file. An earlier file stays whole until the new one is complete.

    Args:
        model: A fitted fuser, `BaggedMLP` or `FusionClassifier`, or the result of `compare` or
            `train`, whose `model` is then saved.
        path: By convention, a name that ends in `.cfz`.
    """
    model = getattr(model, "model", model)
    if not is_fitted_model(model):
        raise ClassifuseError(
            f"Cannot save this {type(model).__name__}. save(model, path) takes a fitted fuser, "
            "BaggedMLP or FusionClassifier, or the result of compare or train."
        )
    encoder = Encoder()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "classifuse": __version__,
        "model": encoder.encode(model),
    }
    entries = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **encoder.entries}
    entries[_CHECKSUM] = checksum(entries)
    _check_sizes({name: len(content) for name, content in entries.items()}, "this model")
    with atomic_output(path) as partial, ZipFile(partial, "w") as archive:
        for name, content in entries.items():
            # A ZipInfo has a fixed date, so the same fuser always gives the same bytes.
            archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code from the file is run."""
    try:
        file = open(path, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise ClassifuseError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, ZipFile(file) as archive:
            manifest, entries = _read(archive, str(path))
        model = Decoder(entries).decode(manifest["model"])
        if not is_fitted_model(model):
            raise ValueError("it holds no fitted model")
    except ClassifuseError:
        raise
    except Exception as error:  # zipfile, zlib, JSON, NumPy and skops each have their own kinds.
        raise ClassifuseError(
            f"{path} is damaged, or is not a classifuse model file ({error}). "
            "Copy it again, or save the model again."
        ) from error
    return model


def checksum(entries: Mapping[str, bytes]) -> bytes:
    """SHA-256 of the entries. Zip's own checks would miss one that was edited or swapped."""
    digest = hashlib.sha256()
    for name in sorted(entries.keys() - {_CHECKSUM}):
        digest.update(f"{name} {len(entries[name])}\n".encode())
        digest.update(entries[name])
    return digest.hexdigest().encode()


def _read(archive: ZipFile, source: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    listed = {entry.filename: entry for entry in archive.infolist()}
    _check_sizes({name: entry.file_size for name, entry in listed.items()}, source)

    def unpack(entry: ZipInfo) -> bytes:
        # Only these methods stop unpacking at the declared size.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{entry.filename} is compressed in an unknown way")
        with archive.open(entry) as packed:
            return packed.read(entry.file_size)

    if _MANIFEST not in listed:
        raise ValueError(f"it has no {_MANIFEST}")
    manifest = json.loads(unpack(listed[_MANIFEST]))
    if manifest["format"] != FORMAT:
        raise ValueError(f"{_MANIFEST} is of another kind")
    if manifest["version"] > VERSION:
        raise ClassifuseError(
            f"{source} was written by a newer classifuse, in format {manifest['version']}. This "
            f"one reads formats up to {VERSION}: upgrade with pip install -U classifuse."
        )
    entries = {name: unpack(entry) for name, entry in listed.items()}
    if entries.get(_CHECKSUM) != checksum(entries):
        raise ValueError("its checksum does not match its content")
    return manifest, entries


def _check_sizes(sizes: Mapping[str, int], source: str) -> None:
    check_limit(sum(sizes.values()), MAX_UNPACKED_BYTES, f"unpacked bytes in {source}")
    check_limit(sizes.get(_MANIFEST, 0), _MAX_MANIFEST_BYTES, f"bytes of JSON in {source}")
