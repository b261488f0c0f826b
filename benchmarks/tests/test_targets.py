import unittest

from harness.results import Key, Results
from harness.targets import TARGETS, Bound, Target
from harness.workloads import WORKLOADS

RATE = Key("drain", "rate")
TWICE_THE_RIVAL = Target("", RATE, Bound.AT_LEAST, 2, relative_to=RATE._replace(peer="rival"))


def results_of(key: Key, **samples_by_peer: list[float]) -> Results:
    results = Results()
    for peer, samples in samples_by_peer.items():
        for sample in samples:
            results.add(key.workload, peer, {key.figure: sample})
    return results


class Targets(unittest.TestCase):
    def test_a_ratio_is_of_the_medians(self) -> None:
        results = results_of(RATE, windlass=[30, 1, 31], rival=[10, 9, 500])
        self.assertEqual(TWICE_THE_RIVAL.measured(results), 3)

    def test_a_target_is_not_judged_without_both_sides(self) -> None:
        self.assertIsNone(TWICE_THE_RIVAL.measured(results_of(RATE, windlass=[30])))
        self.assertIsNone(TWICE_THE_RIVAL.measured(results_of(RATE, rival=[30])))

    def test_each_bound_at_and_around_its_limit(self) -> None:
        expected = {
            Bound.AT_LEAST: [False, True, True],
            Bound.AT_MOST: [True, True, False],
            Bound.BELOW: [True, False, False],
        }
        for bound, verdicts in expected.items():
            target = Target("", RATE, bound, 2)
            self.assertEqual([target.is_met_by(value) for value in (1.999, 2, 2.001)], verdicts)

    def test_one_early_job_in_one_round_misses_the_target(self) -> None:
        early = Key("delayed", "early")
        (target,) = (target for target in TARGETS if target.figure == early)
        self.assertEqual(target.measured(results_of(early, windlass=[0, 0, 1, 0, 0])), 1)
        self.assertFalse(target.is_met_by(1))

    def test_a_full_run_includes_every_side_that_a_target_names(self) -> None:
        cases = {
            (workload.name, entrant.peer.name) for workload in WORKLOADS for entrant in workload.entrants
        }
        for target in TARGETS:
            for key in filter(None, (target.figure, target.relative_to)):
                self.assertIn((key.workload, key.peer), cases)
