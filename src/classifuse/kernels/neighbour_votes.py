"""From each row's neighbours to its supports."""

import numpy as np

from classifuse.arrays import Floats, Ints
from classifuse.kernels.compile import kernel

# The rules of dynamic selection: OLA, KNORA-E and KNORA-U.
MOST_HITS, LONGEST_RUN, EVERY_HIT = range(3)


@kernel()
def vote_shares(found: Ints, codes: Ints, n_classes: int) -> Floats:
    """The share of each row's templates that belongs to each class."""
    votes = np.zeros((len(found), n_classes))
    for row in range(len(found)):
        for place in range(found.shape[1]):
            votes[row, codes[found[row, place]]] += 1 / found.shape[1]
    return votes


@kernel()
def running_winners(found: Ints, codes: Ints, n_classes: int) -> Ints:
    """The most frequent class among the first 1, 2, ... templates; the nearest one breaks ties."""
    winners = np.empty(found.shape, np.intp)
    k = found.shape[1]
    # A class scores k for each vote, less the place of its nearest template.
    scores = np.zeros(n_classes, np.intp)
    for row in range(len(found)):
        winner = codes[found[row, 0]]
        for place in range(k):
            code = codes[found[row, place]]
            scores[code] += k if scores[code] else k - place
            winner = code if scores[code] > scores[winner] else winner
            winners[row, place] = winner
        for place in range(k):
            scores[codes[found[row, place]]] = 0
    return winners


@kernel()
def weigh_members(
    rule: int,
    k: int,
    found: Ints,
    counts: Ints,
    hits: Floats,
    totals: Floats,
    rows: Ints,
    weights: Floats,
) -> None:
    """Replace the weights of `rows`, which are 1 for each member with a vote, by local ones.

    A neighbourhood takes whole points until it holds k training rows. A row keeps its weights
    where no member with a vote has a hit.
    """
    n_members = hits.shape[1]
    scores = np.empty(n_members)
    for index in range(len(rows)):
        row, taken = rows[index], 0
        for member in range(n_members):
            scores[member] = 0
        for place in range(found.shape[1]):
            point = found[index, place]
            for member in range(n_members):
                if rule == LONGEST_RUN:
                    scores[member] += (scores[member] == place) & (
                        hits[point, member] == totals[point]
                    )
                else:
                    scores[member] += hits[point, member]
            taken += counts[point]
            if taken >= k:
                break
        best = 0.0
        for member in range(n_members):
            best = max(best, scores[member] * weights[row, member])
        if best > 0:
            for member in range(n_members):
                is_best = scores[member] >= best * (1 - 1e-12)
                weights[row, member] *= scores[member] if rule == EVERY_HIT else is_best


@kernel()
def kernel_votes(
    distances: Floats, sizes: Floats, codes: Ints, width: float, n_classes: int
) -> Floats:
    """Each class's total of size × exp(−distance² / width), up to a factor for each row."""
    votes = np.zeros((len(distances), n_classes))
    for row in range(len(distances)):
        nearest = np.inf
        for place in range(distances.shape[1]):
            nearest = min(nearest, distances[row, place])
        for place in range(distances.shape[1]):
            exponent = (nearest**2 - distances[row, place] ** 2) / width
            if exponent > -40:  # Anything less is lost in rounding, and exp is slow.
                votes[row, codes[row, place]] += sizes[row, place] * np.exp(exponent)
    return votes


@kernel()
def log_shares(support: Floats, floor: float) -> Floats:
    """log(floor + each class's share of its row's support)."""
    logs = np.empty(support.shape)
    for row in range(len(support)):
        total = 0.0
        for code in range(support.shape[1]):
            total += support[row, code]
        for code in range(support.shape[1]):
            logs[row, code] = np.log(floor + (support[row, code] / total if total else 0.0))
    return logs


@kernel()
def add_votes(votes: Ints, weights: Floats, n_classes: int) -> Floats:
    """Each class's total weight of votes, with a weight for each row and member."""
    support = np.zeros((len(votes), n_classes))
    for row in range(len(votes)):
        for member in range(votes.shape[1]):
            support[row, max(0, votes[row, member])] += weights[row, member]
    return support


@kernel()
def record_hits(
    votes: Ints, codes: Ints, weights: Floats, places: Ints, hits: Floats, totals: Floats
) -> None:
    """Add each row's weight to its point's total, and to the hits of the members that are right."""
    for row in range(len(votes)):
        place, code, weight = places[row], codes[row], hits.dtype.type(weights[row])
        totals[place] += weights[row]
        for member in range(votes.shape[1]):
            hits[place, member] += weight * (votes[row, member] == code)
