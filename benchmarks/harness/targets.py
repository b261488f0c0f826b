"""What Windlass aims for, and whether a run shows it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from statistics import median

from harness.results import Key, Results


class Bound(Enum):
    AT_LEAST = "at least"
    AT_MOST = "at most"
    BELOW = "below"


@dataclass(frozen=True)
class Target:
    title: str
    figure: Key
    bound: Bound
    limit: float
    unit: str = "×"
    # If given, the limit is on the ratio to this figure.
    relative_to: Key | None = None
    # A promise must hold in every round, so it takes `max`.
    over_rounds: Callable[[list[float]], float] = median

    def measured(self, results: Results) -> float | None:
        """None if the run left out a side that the target needs."""
        samples = results.samples(self.figure)
        reference = results.samples(self.relative_to) if self.relative_to else [1.0]
        if not samples or not reference:
            return None
        return self.over_rounds(samples) / self.over_rounds(reference)

    def is_met_by(self, value: float) -> bool:
        match self.bound:
            case Bound.AT_LEAST:
                return value >= self.limit
            case Bound.AT_MOST:
                return value <= self.limit
            case Bound.BELOW:
                return value < self.limit


def _against(peer: str, title: str, figure: Key, bound: Bound, limit: float) -> Target:
    return Target(title, figure, bound, limit, relative_to=figure._replace(peer=peer))


def _scaling(title: str, million: Key, smaller_workload: str) -> Target:
    smaller = million._replace(workload=smaller_workload)
    return Target(f"{title}, 1,000,000 against 100,000", million, Bound.AT_MOST, 1.2, relative_to=smaller)


def _singletons_against(peer: str, name: str) -> Target:
    title = f"Singletons over 1,000 keys, against the plain jobs of {name}"
    plain = Key("drain", "drain_rate", peer)
    return Target(title, Key("singletons", "drain_rate"), Bound.AT_LEAST, 1, relative_to=plain)


def _promise(title: str, figure: Key, limit: float, unit: str) -> Target:
    return Target(f"{title}, worst round", figure, Bound.AT_MOST, limit, unit, over_rounds=max)


_DRAIN = Key("drain", "drain_rate")
_LATENCY = Key("latency", "p50_ms")

TARGETS = (
    _against("chasquimq", "Drain at best settings, against chasquimq", _DRAIN, Bound.AT_LEAST, 1),
    _against("apalis", "Drain at best settings, against apalis", _DRAIN, Bound.AT_LEAST, 3),
    _against("bullmq", "Drain at best settings, against BullMQ (Node)", _DRAIN, Bound.AT_LEAST, 10),
    _against("bullmq-official", "Drain at best settings, against BullMQ (Rust)", _DRAIN, Bound.AT_LEAST, 10),
    _against(
        "chasquimq", "Drain at defaults, against chasquimq", Key("defaults", "drain_rate"), Bound.AT_LEAST, 4
    ),
    _against(
        "bare-loop",
        "Redis CPU for each job, against the bare loop",
        Key("drain", "redis_cpu_us"),
        Bound.AT_MOST,
        1.5,
    ),
    _against(
        "chasquimq", "Enqueue in bulk, against chasquimq", Key("drain", "enqueue_rate"), Bound.AT_LEAST, 1
    ),
    _against(
        "chasquimq", "Enqueue singly, against chasquimq", Key("single", "enqueue_rate"), Bound.AT_LEAST, 1
    ),
    _against("bare-loop", "Enqueue to start, p50, against the bare loop", _LATENCY, Bound.AT_MOST, 2),
    _against("bullmq", "Enqueue to start, p50, against BullMQ (Node)", _LATENCY, Bound.BELOW, 1),
    _against("bullmq-official", "Enqueue to start, p50, against BullMQ (Rust)", _LATENCY, Bound.BELOW, 1),
    Target(
        "Delayed jobs that ran early, worst round",
        Key("delayed", "early"),
        Bound.AT_MOST,
        0,
        "",
        over_rounds=max,
    ),
    _against("bullmq", "Lateness, p99, against BullMQ (Node)", Key("delayed", "p99_ms"), Bound.AT_MOST, 0.25),
    Target("Redis memory for each ready job", Key("drain", "redis_bytes"), Bound.AT_MOST, 260, " bytes"),
    Target("Worker memory, 100,000 ready", Key("drain", "worker_mb"), Bound.AT_MOST, 25, " MB"),
    Target("Worker memory, 1,000,000 ready", Key("million", "worker_mb"), Bound.AT_MOST, 25, " MB"),
    Target("Commands from an idle worker", Key("idle", "commands_per_second"), Bound.AT_MOST, 20, "/s"),
    _scaling("Time for each ready job", Key("million", "total_us"), "drain"),
    _scaling("Redis memory for each ready job", Key("million", "redis_bytes"), "drain"),
    _scaling("Time for each scheduled job", Key("million-scheduled", "total_us"), "scheduled"),
    _scaling("Redis memory for each scheduled job", Key("million-scheduled", "redis_bytes"), "scheduled"),
    Target(
        "Distant Redis, share of the ideal rate", Key("remote", "percent_of_ideal"), Bound.AT_LEAST, 85, "%"
    ),
    Target(
        "Slow jobs on four workers, against the ideal time",
        Key("sharing", "times_ideal"),
        Bound.AT_MOST,
        1.25,
    ),
    Target(
        "Recovery by a running worker, worst round",
        Key("recovery", "seconds"),
        Bound.AT_MOST,
        12,
        " s",
        over_rounds=max,
    ),
    Target(
        "Recovery by a new worker, worst round",
        Key("late-recovery", "seconds"),
        Bound.AT_MOST,
        12,
        " s",
        over_rounds=max,
    ),
    _singletons_against("bullmq", "BullMQ (Node)"),
    _singletons_against("bullmq-official", "BullMQ (Rust)"),
    Target(
        "A free key's start while 100,000 wait on another, p50, against an idle worker",
        Key("crowded", "p50_ms"),
        Bound.AT_MOST,
        2,
        relative_to=Key("free-key", "p50_ms"),
    ),
    Target("Share of a rate that is used under kills", Key("rate", "percent_used"), Bound.AT_LEAST, 90, "%"),
    _promise("Most starts in any second, at a limit of 100", Key("rate", "busiest_period"), 100, ""),
    _promise("Pause to the last start", Key("pause", "ms"), 1000, " ms"),
    _promise("Cancel to the handler being told", Key("cancel", "worst_ms"), 1000, " ms"),
)
