"""Runs workloads in interleaved rounds, so that a machine's drift falls on every side alike."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness.checks import CheckError
from harness.results import Results
from harness.server import start_server
from harness.trial import Figures, Trial
from harness.workloads import Entrant, Workload


def run_rounds(workloads: Sequence[Workload], rounds: int, redis_server: str) -> Results:
    results = Results()
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr)
        # Nobody is always first.
        step = 1 if number % 2 else -1
        cases = [(workload, entrant) for workload in workloads for entrant in workload.entrants[::step]]
        for workload, entrant in cases:
            if not workload.mostly_waits:
                results.add(workload.name, entrant.peer.name, _run_trial(workload, entrant, redis_server))
        with ThreadPoolExecutor(max_workers=len(cases)) as pool:
            running = [
                (workload, entrant, pool.submit(_run_trial, workload, entrant, redis_server))
                for workload, entrant in cases
                if workload.mostly_waits
            ]
            for workload, entrant, future in running:
                results.add(workload.name, entrant.peer.name, future.result())
    return results


def _run_trial(workload: Workload, entrant: Entrant, redis_server: str) -> Figures:
    label = f"{workload.name}, {entrant.peer.name}"
    began = time.monotonic()
    try:
        with start_server(redis_server, append_only=workload.append_only) as server, ExitStack() as cleanup:
            figures = workload.measure(Trial(entrant.peer, entrant.settings, workload.jobs, server, cleanup))
    except (CheckError, OSError) as error:
        raise CheckError(f"{label}: {error}") from error
    print(f"  {label}: {time.monotonic() - began:.1f} s", file=sys.stderr)
    return figures
