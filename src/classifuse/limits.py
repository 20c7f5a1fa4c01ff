"""Sizes past which input is refused at once, rather than exhausting time or memory."""

from classifuse.errors import ClassifuseError

MAX_CLASSES = 5_000
MAX_MEMBERS = 2_000
MAX_COLUMNS = 20_000
MAX_UNPACKED_BYTES = 4 * 2**30


def check_limit(count: int, limit: int, what: str) -> None:
    """Refuse `count` of `what`, such as "classes in labels.csv", when it is past `limit`."""
    if count > limit:
        raise ClassifuseError(f"There are {count:,} {what}; the limit is {limit:,}.")
