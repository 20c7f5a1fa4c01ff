"""Dealing rows, or whole groups, into parts that have wanted sizes and like class shares."""

import numpy as np

from classifuse.arrays import Floats, Ints

# Past this many, each group left is too small to unbalance a part, so they are dealt in turn.
_GROUPS_PLACED_SINGLY = 1_000


def deal_rows(codes: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Each row's part. `shares` are equal, or are those of two parts."""
    codes = _by_first_appearance(codes)
    turns = _turns(len(codes), shares)
    for of_one_class in np.split(turns, np.cumsum(np.bincount(codes))[:-1]):
        rng.shuffle(of_one_class)
    parts = np.empty_like(turns)
    parts[np.argsort(codes, kind="stable")] = turns
    return parts


def deal_groups(codes: Ints, groups: Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    """Each row's part, with every group whole. `groups` are numbered from 0 without gaps."""
    codes = _by_first_appearance(codes)
    sizes = np.bincount(groups)
    # Large groups go first, while small ones can still even things out. Jitter varies the repeats.
    order = np.argsort(-sizes * rng.uniform(0.5, 1.5, len(sizes)))
    large, small = np.split(order, [max(_GROUPS_PLACED_SINGLY, len(shares))])

    part_of_group = np.empty(len(sizes), np.int32)
    part_of_group[large] = _place(_class_shares(codes, groups, large), shares, rng)
    class_of_group = np.empty(len(sizes), codes.dtype)
    class_of_group[groups] = codes
    small = small[np.argsort(class_of_group[small], kind="stable")]
    part_of_group[small] = _turns(len(small), shares)
    return part_of_group[groups]


def _by_first_appearance(codes: Ints) -> Ints:
    """Renumber classes so that their names cannot matter, in 16 bits, which sort in one pass."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    renumbered: Ints = first.argsort().argsort().astype(np.uint16)[codes]
    return renumbered


def _turns(count: int, shares: Floats) -> Ints:
    """A sequence of parts in which every stretch holds each part in its share."""
    narrow = np.min_scalar_type(len(shares))
    if shares[0] == shares[-1]:
        return np.tile(np.arange(len(shares), dtype=narrow), -(-count // len(shares)))[:count]
    wanted = min(max(round(count * shares[1]), 1), count - 1)
    so_far: Ints = (np.arange(count + 1) * wanted + count // 2) // max(count, 1)
    return np.diff(so_far).astype(narrow)


def _class_shares(codes: Ints, groups: Ints, chosen: Ints) -> Floats:
    """For each chosen group, its share of each class and, last, its share of all rows."""
    totals = np.bincount(codes)
    slot = np.full(groups.max() + 1, len(chosen))
    slot[chosen] = np.arange(len(chosen))
    cells = np.bincount(slot[groups] * len(totals) + codes, None, (len(chosen) + 1) * len(totals))
    counts = cells.reshape(-1, len(totals))[:-1]
    return np.column_stack([counts / np.maximum(totals, 1), counts.sum(axis=1) / len(codes)])


def _place(contents: Floats, shares: Floats, rng: np.random.Generator) -> Ints:
    """Put each group where it adds least to the squared loads. No part stays empty."""
    loads = np.zeros((len(shares), contents.shape[1]))
    parts = np.empty(len(contents), np.int32)
    openers = np.lexsort((rng.random(len(shares)), -shares))
    for index, content in enumerate(contents):
        if index < len(shares):
            parts[index] = openers[index]
        else:
            parts[index] = np.argmin((loads + content / 2) @ content / shares)
        loads[parts[index]] += content
    return parts
