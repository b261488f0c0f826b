"""How long after its due time a job starts, on a worker with nothing else to do."""

from harness.stats import percentile
from harness.trial import Figures, Trial

# Long enough that every job is in Redis before the first is due.
FIRST_DUE_MS = 500


def immediate(trial: Trial) -> Figures:
    return _lateness(trial, "spaced")


def delayed(trial: Trial) -> Figures:
    return _lateness(trial, "delayed", delay_ms=FIRST_DUE_MS)


def summarise(lateness_us: list[int]) -> Figures:
    return {
        "p50_ms": percentile(lateness_us, 50) / 1000,
        "p99_ms": percentile(lateness_us, 99) / 1000,
        "early": sum(late < 0 for late in lateness_us),
    }


def _lateness(trial: Trial, mode: str, **switches: int) -> Figures:
    worker = trial.start_idle_worker(record=1)
    trial.produce(mode, **switches)
    worker.wait_all_started()
    trial.wait_all_acknowledged()
    return summarise([start.started_us - start.due_us for start in worker.stop().starts])
