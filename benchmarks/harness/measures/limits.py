"""What singletons cost, and how much of a rate is used."""

import random
import time
from bisect import bisect_left

from harness.checks import check, wait_until
from harness.measures import latency
from harness.trial import Figures, Trial

CROWD = 100_000
# The crowd keeps moving, by a hundred jobs a second at most, and must not fall below its size.
CROWD_SPARE = 2000
CROWD_JOB_MS = 10

# As the driver's job declares them.
RATE_LIMIT = 100
RATE_PERIOD_MS = 1000
RATE_WORKERS = 3
RATE_JOB_MS = 50
RATE_PERIODS = 12


def free_key(trial: Trial) -> Figures:
    return _free_key_lateness(trial, crowd=0)


def free_key_beside_a_crowd(trial: Trial) -> Figures:
    figures = _free_key_lateness(trial, crowd=CROWD + CROWD_SPARE)
    waiting = trial.redis.count("ZCARD", "windlass:{q}:waiting")
    check(waiting >= CROWD, f"only {waiting} jobs were still waiting")
    return figures


def rate_under_kills(trial: Trial) -> Figures:
    """Kills a worker in each period, and goes by the times at which Redis charged the starts."""
    rng = random.Random(1)
    workers = [trial.start_idle_worker(sleep_ms=RATE_JOB_MS) for _ in range(RATE_WORKERS)]
    trial.produce("bulk", throttled=1)
    charges: set[str] = set()

    def collect() -> int:
        # Redis keeps a charge for one period, and this runs many times in each.
        charges.update(trial.redis.strings("ZRANGE", "windlass:{q}:rates:starts", "0", "-1"))
        return len(charges)

    def collect_until(moment: float) -> None:
        wait_until(lambda: collect() > 0 and time.monotonic() >= moment, "the next kill", 0.01)

    wait_until(lambda: collect() > 0, "the first start")
    began = time.monotonic()
    for period in range(RATE_PERIODS):
        # Starts come in a burst as each period opens, so a later kill would find every worker idle.
        collect_until(began + (period * RATE_PERIOD_MS + rng.uniform(0, RATE_JOB_MS)) / 1000)
        victim = rng.randrange(RATE_WORKERS)
        workers[victim].process.kill()
        workers[victim] = trial.start_worker(sleep_ms=RATE_JOB_MS)
    wait_until(lambda: collect() > 0 and trial.peer.unfinished(trial.redis) == 0, "every job to end", 0.05)

    check(len(charges) >= trial.jobs, f"only {len(charges)} starts of {trial.jobs} jobs were seen")
    check(len(charges) > trial.jobs, "no kill hit a job")
    return summarise_charges(sorted(int(charge.split("\t")[1]) for charge in charges))


def summarise_charges(times_ms: list[int]) -> Figures:
    used = bisect_left(times_ms, times_ms[0] + RATE_PERIODS * RATE_PERIOD_MS)
    windows = (bisect_left(times_ms, time + RATE_PERIOD_MS) - place for place, time in enumerate(times_ms))
    return {"percent_used": 100 * used / (RATE_PERIODS * RATE_LIMIT), "busiest_period": max(windows)}


def _free_key_lateness(trial: Trial, crowd: int) -> Figures:
    worker = trial.start_idle_worker(record=1, sleep_ms=CROWD_JOB_MS)
    trial.produce("bulk", first_id=trial.jobs, jobs=crowd, keys=1)
    trial.produce("spaced", keys=trial.jobs, first_key=1)
    worker.wait_all_started()
    if not crowd:
        trial.wait_all_acknowledged()
    starts = [start for start in worker.stop().starts if start.job_id < trial.jobs]
    return latency.summarise([start.started_us - start.due_us for start in starts])
