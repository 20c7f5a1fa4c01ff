"""Naming members after their files, and pairing those names with a saved model's."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from classifuse.errors import ClassifuseError, listing
from classifuse.io.tables.opening import is_path, unpacked_name
from classifuse.limits import MAX_MEMBERS, check_limit

_WORD = re.compile(r"(?:[^\s_./\\-]|(?<=[0-9])\.(?=[0-9]))+")


class Source(NamedTuple):
    """A file, frame or array with its name."""

    name: str
    data: Any
    spellings: tuple[str, ...]  # Longer names, within which a model's member may be named.


def name_sources(sources: Any) -> list[Source]:
    """Name each source, and sort them by name."""
    if isinstance(sources, Mapping):
        given = [(str(name), data) for name, data in sources.items()]
    else:
        single = is_path(sources) or hasattr(sources, "shape") or not hasattr(sources, "__iter__")
        given = [_split_name(source) for source in ([sources] if single else sources)]
    if not given:
        raise ClassifuseError("No predictions were given.")
    check_limit(len(given), MAX_MEMBERS, "files")

    paths = {i: data for i, (name, data) in enumerate(given) if is_path(data) and not name}
    if len(paths) == 1:  # The named files still show which words all stems share.
        paths = {i: data for i, (_, data) in enumerate(given) if is_path(data)}
    derived = dict(zip(paths, _name_files(list(paths.values())), strict=True))
    named = []
    for i, (name, data) in enumerate(given):
        numbered = f"member{i + 1:0{len(str(len(given)))}}"
        spellings = _spellings(data)[:2] if i in derived and not name else ()
        named.append(Source(name or derived.get(i, numbered), data, spellings))
    check_unique([source.name for source in named])
    return sorted(named, key=lambda source: source.name)


def short_names(names: Sequence[str]) -> list[str]:
    """Leave out the whole words that all names share at the start or end, but never all words."""
    spans = [list(_WORD.finditer(name)) for name in names]
    if len(names) < 2 or not all(spans):
        return list(names)
    room = min(map(len, spans)) - 1
    end = start = 0
    while end < room and len({words[-1 - end][0].casefold() for words in spans}) == 1:
        end += 1
    while start + end < room and len({words[start][0].casefold() for words in spans}) == 1:
        start += 1
    return [
        name[words[start].start() if start else 0 : words[-1 - end].end() if end else None]
        for name, words in zip(names, spans, strict=True)
    ]


def check_unique(names: Sequence[str]) -> None:
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise ClassifuseError(
            f"Two members are named {listing(repeated)}. Give each file once, or use NAME=FILE."
        )


def pair_names(wanted: Sequence[str], sources: Sequence[Source]) -> dict[str, int]:
    """Find the sources of a model's members: by name, or within names that are otherwise alike.

    `lgbm_test` is `lgbm`, even alone. Beside `xgb_test`, `lgbm_v2_test` is not.
    """
    exact = {source.name: i for i, source in enumerate(sources) if source.name in wanted}
    if len(exact) == min(len(wanted), len(sources)):
        return exact
    members = {_words(name): name for name in wanted}
    by_frame: dict[tuple[tuple[str, ...], ...], dict[str, list[int]]] = {}
    for level in range(2):  # Stems first, then whole paths.
        for i, source in enumerate(sources):
            words = _words(source.spellings[level]) if level < len(source.spellings) else ()
            for start in range(len(words)):
                for end in range(start + 1, len(words) + 1):
                    name = members.get(words[start:end])
                    if name is not None and (i not in exact.values() or exact.get(name) == i):
                        frame = by_frame.setdefault((words[:start], words[end:]), {})
                        frame.setdefault(name, []).append(i)
        if any(len(pairs) == min(len(wanted), len(sources)) for pairs in by_frame.values()):
            break
    merit = {frame: (len(pairs), -sum(map(len, frame))) for frame, pairs in by_frame.items()}
    best = [by_frame[frame] for frame in merit if merit[frame] == max(merit.values())]
    if not best:
        return exact
    if any(pairs != best[0] for pairs in best) or any(len(i) > 1 for i in best[0].values()):
        raise ClassifuseError(
            f"It is unclear which of {listing(source.name for source in sources)} are the model's "
            f"members {listing(wanted)}. Give only the files needed, or name them: NAME=FILE."
        )
    return {name: found[0] for name, found in best[0].items()} | exact


def _words(name: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(name.casefold()))


def _split_name(source: Any) -> tuple[str, Any]:
    """Split NAME=FILE, unless the sign is part of a path."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (never raises)
        for sign in re.finditer("=", source):
            if os.path.exists(source[sign.end() :]):  # noqa: PTH110
                return source[: sign.start()], source[sign.end() :]
    return "", source


def _spellings(path: Any) -> tuple[str, str, str]:
    """A file's stem, the same with its folders, and its whole path."""
    full = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    bare = full if os.path.isdir(full) else unpacked_name(full).with_suffix("")  # noqa: PTH112
    return bare.name, bare.as_posix(), full.as_posix()


def _name_files(paths: Sequence[Any]) -> list[str]:
    names: list[str] = []
    for spelled in zip(*map(_spellings, paths), strict=True):
        names = short_names(spelled)
        if len(set(names)) == len(names):
            break
    return names
