import unittest

from harness.checks import CheckError
from harness.report.text import number, replace_results


class Text(unittest.TestCase):
    def test_numbers_keep_three_significant_digits(self) -> None:
        shown = [number(value) for value in (408_123, 12.34, 0.2951, 9.996, 0)]
        self.assertEqual(shown, ["408,000", "12.3", "0.295", "10.0", "0"])

    def test_only_the_marked_section_is_replaced(self) -> None:
        page = "before\n<!-- results -->old<!-- /results -->\nafter\n"
        expected = "before\n<!-- results -->\n\nnew\n\n<!-- /results -->\nafter\n"
        self.assertEqual(replace_results(page, "new"), expected)

    def test_a_page_without_both_marks_in_order_is_refused(self) -> None:
        for page in ("", "<!-- results -->", "<!-- /results --><!-- results -->"):
            with self.assertRaises(CheckError):
                replace_results(page, "new")
