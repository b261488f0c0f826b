"""Statistics that assume nothing about how the samples are distributed."""

import math
import statistics
from collections.abc import Sequence


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank, so the answer is always one of the samples."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def spread(samples: Sequence[float]) -> float | None:
    """Half the range as a share of the median, where that means something."""
    median = statistics.median(samples)
    if len(samples) == 1 or median == 0:
        return None
    return (max(samples) - min(samples)) / 2 / abs(median)


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """A 95% confidence interval for the median, by the sign test. It takes at least six samples."""
    count = len(samples)
    rank = 0
    while sum(math.comb(count, below) for below in range(rank + 1)) / 2**count <= 0.025:
        rank += 1
    ordered = sorted(samples)
    return (ordered[rank - 1], ordered[-rank]) if rank else None
