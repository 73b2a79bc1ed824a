import math

import pytest

from tread.report.accuracy_text import four_places
from tread.report.slr_text import ratio_sentence, times


@pytest.mark.parametrize(
    ("ratio", "text"),
    [(1, "1"), (24, "24"), (9.99, "9.9"), (1999, "1,900"), (1 / 24.9, "1/24"), (0.999, "1")],
)
def test_rounding_never_strengthens_a_ratio(ratio, text):
    assert times(math.log10(ratio)) == text


def test_nearly_perfect_is_not_shown_as_perfect():
    assert four_places(0.99999) == "0.9999"


def test_the_sentence_points_the_right_way():
    found = {"log10_lr": -1, "low": -2, "high": 0.1, "population": "other shoes"}
    sentence = ratio_sentence(found)
    assert "10 times as likely if the items come from other shoes as if" in sentence
    assert "includes 1" in sentence


def test_a_ratio_of_one_against_any_other_source_reads_as_a_sentence():
    found = {"log10_lr": 0, "low": -1, "high": 1, "population": "all pairs of different sources"}
    words = "about as likely if the items have the same source as if they come from different"
    assert words in ratio_sentence(found)
