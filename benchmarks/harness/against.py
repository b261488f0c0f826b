"""Whether the working tree drains more slowly than another build of Windlass."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from harness.measures import throughput
from harness.peers import WINDLASS
from harness.report.rows import DRAIN, REDIS_CPU, WORKER_CPU
from harness.report.text import median_and_spread, table
from harness.results import Key
from harness.runner import run_rounds
from harness.stats import median_interval
from harness.workloads import Entrant, Workload

# Noise comes in spells, so many short pairs of runs resolve more than a few long ones.
JOBS = 100_000
TOLERATED_LOSS = 0.05


def compare(baseline_driver: Path, rounds: int, redis_server: str) -> str:
    baseline = replace(WINDLASS, name="baseline", command=(baseline_driver,))
    entrants = (Entrant(WINDLASS, WINDLASS.best), Entrant(baseline, WINDLASS.best))
    results = run_rounds([Workload(DRAIN.workload, throughput.bulk, JOBS, entrants)], rounds, redis_server)

    lines, ratios = [], {}
    for row in (DRAIN, REDIS_CPU, WORKER_CPU):
        new = results.samples(Key(row.workload, row.figure))
        old = results.samples(Key(row.workload, row.figure, baseline.name))
        # Within a round, so that drift between rounds cancels out.
        ratios[row] = [ours / theirs for ours, theirs in zip(new, old, strict=True)]
        lines.append([row.title, median_and_spread(new), median_and_spread(old), _describe(ratios[row])])
    header = ["Figure", "Working tree", "Baseline", "Ratio (95% interval)"]
    return f"{table(header, lines)}\n\n{verdict(ratios[DRAIN])}"


def verdict(drain_ratios: list[float]) -> str:
    interval = median_interval(drain_ratios)
    if interval and interval[0] >= 1 - TOLERATED_LOSS:
        return f"Met: the drain has lost no more than {TOLERATED_LOSS:.0%}."
    if interval and interval[1] < 1 - TOLERATED_LOSS:
        return f"Missed: the drain has lost more than {TOLERATED_LOSS:.0%}."
    return f"Undecided: it takes more rounds to rule a loss of {TOLERATED_LOSS:.0%} in or out."


def _describe(ratios: list[float]) -> str:
    interval = median_interval(ratios)
    return f"{median(ratios):.3f}" + (f" ({interval[0]:.3f} to {interval[1]:.3f})" if interval else "")
