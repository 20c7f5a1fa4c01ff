"""The fusers that a workflow is asked to try."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from classifuse.errors import ClassifuseError
from classifuse.fusion import FUSERS, fuser_name, make_fuser
from classifuse.fusion.base import Fuser

# Names, "all", or fusers under names of the caller's choice.
Methods: TypeAlias = str | Sequence[str] | Mapping[str, Fuser]


def named_fusers(
    methods: Methods, options: Mapping[str, Mapping[str, Any]] | None = None
) -> dict[str, Fuser]:
    """Unfitted fusers by name. `options` holds the settings of those that are made here."""
    if isinstance(methods, Mapping):
        fusers = dict(methods)
    else:
        names = methods.replace(",", " ").split() if isinstance(methods, str) else list(methods)
        if not all(isinstance(name, str) for name in names):
            raise ClassifuseError('Give each fuser a name, as in methods={"mine": fuser}.')
        names = list(FUSERS) if "all" in names else list(map(fuser_name, names))
        fusers = {name: make_fuser(name, **(options or {}).get(name, {})) for name in names}
    if not fusers or not all(isinstance(fuser, Fuser) for fuser in fusers.values()):
        raise ClassifuseError("methods must name at least one method, or map names to fusers.")
    return fusers
