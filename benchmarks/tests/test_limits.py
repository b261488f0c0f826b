import unittest

from harness.measures.limits import summarise_charges


class Charges(unittest.TestCase):
    def test_starts_after_the_measured_periods_are_not_counted_as_use(self) -> None:
        every_20_ms = list(range(5000, 60_000, 20))
        self.assertEqual(summarise_charges(every_20_ms), {"percent_used": 50, "busiest_period": 50})

    def test_the_window_slides_across_the_turn_of_a_second(self) -> None:
        self.assertEqual(summarise_charges([0] + [999] * 99 + [1001] * 99)["busiest_period"], 198)
