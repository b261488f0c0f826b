"""How soon workers obey a pause or a cancellation."""

from harness.checks import check, wait_until
from harness.stats import percentile
from harness.trial import Figures, Trial

PAUSED_WORKERS = 2
PAUSED_JOB_MS = 10
# Longer than the target, so that a pause which is ignored misses it.
PAUSE_MS = 1500


def pause(trial: Trial) -> Figures:
    workers = [trial.start_idle_worker(record=1, sleep_ms=PAUSED_JOB_MS) for _ in range(PAUSED_WORKERS)]
    trial.produce("bulk")
    wait_until(lambda: trial.peer.unfinished(trial.redis) < trial.jobs, "the first jobs to end")
    paused_us, resumed_us = trial.command("pause", delay_ms=PAUSE_MS)
    trial.wait_all_acknowledged(interval=0.01)
    tallies = [worker.stop() for worker in workers]
    trial.check_all_recorded(tallies)

    starts_us = [start.started_us for tally in tallies for start in tally.starts]
    check(max(starts_us) > paused_us, "the queue was empty before the pause")
    last_us = max(started for started in starts_us if started < resumed_us)
    return {"ms": max(0, last_us - paused_us) / 1000}


def cancel(trial: Trial) -> Figures:
    worker = trial.start_idle_worker(record=1)
    asked_us = trial.command("cancel")
    trial.wait_all_acknowledged(interval=0.01)
    marks = worker.stop().starts
    check(len(marks) == 2 * trial.jobs, "not every handler was started once and told once")

    # A job's second mark replaces its first.
    told_us = {mark.job_id: mark.started_us for mark in marks}
    waits_ms = [(told_us[job_id] - asked) / 1000 for job_id, asked in enumerate(asked_us)]
    return {"p50_ms": percentile(waits_ms, 50), "worst_ms": max(waits_ms)}
