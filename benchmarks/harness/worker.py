"""A driver in `work` mode, and the tally that it prints when it is stopped."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from harness.process import Process


class Start(NamedTuple):
    job_id: int
    due_us: int
    started_us: int


@dataclass(frozen=True)
class Tally:
    distinct: int
    first_start_us: int
    slept_us: int
    # Empty unless the worker had `record=1`.
    starts: list[Start]


@dataclass(frozen=True)
class Worker:
    process: Process

    def wait_all_started(self) -> None:
        """Return once the handler has seen every id below the worker's `jobs`."""
        self.process.read_line("every job had run")

    def stop(self) -> Tally:
        self.process.close_input()
        while "distinct" not in (line := json.loads(self.process.read_line("it printed its tally"))):
            pass
        starts = [Start(*start) for start in line["starts"]]
        return Tally(line["distinct"], line["first_start_us"], line["slept_us"], starts)
