import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2

from tread.formats.errors import TreadError
from tread.stats.frequency.agreement import match_marks
from tread.stats.frequency.damage import damage_frequencies, rate_limits
from tread.stats.frequency.marks import code_marks
from tread.stats.frequency.simulator import simulate_damage, true_rate_per_cm2
from tread.workflows.frequency import frequency

SHOES = """Source,Group,Design,Size,Elements,Date
1L,1,Air  Force,10,star; circle,2024-01-05
1R,1,air force,10.0,Circle,2024-01-05
1R,1,air force,10,circle;text,2024-01-06
2L,2,Air Force,"9,5",,2024-07-05
2R,2,Air Force,9.5,,2024-07-05
3L,3,<i>Old Skool,9.5,star,2024-12-05
3R,3,<i>Old Skool,9.5,star,2024-12-05
4L,4,,8,,2024-12-05
"""


@pytest.fixture
def shoes(tmp_path):
    (tmp_path / "shoes.csv").write_text(SHOES)
    return tmp_path / "shoes.csv"


@pytest.fixture(scope="module")
def simulated():
    return simulate_damage(40, examiners=2)


def test_a_pair_of_shoes_is_one_trial(run, shoes, tmp_path):
    options = ["--by", "Season", "--ask", "Samba", "--ask", "AIR FORCE", "--json"]
    result = json.loads(run("frequency", shoes, *options, "--report", tmp_path / "f.html").stdout)
    common, rare, unseen = result["frequencies"]
    assert (common["value"], common["shoes"], common["sample"]) == ("Air Force", 4, 6)
    assert (common["low"], common["high"]) == pytest.approx(binomtest(2, 3).proportion_ci())
    assert (
        unseen["high"] == result["unseen"][0]["any_one_high"] == pytest.approx(1 - 0.025 ** (1 / 3))
    )
    assert (rare["wearers"], result["unseen"][0]["together"], result["left_out"]) == (1, 1 / 3, 1)
    assert [row["stratum"] for row in result["unseen"]] == ["all", "Dec-Feb", "Jun-Aug"]
    assert "<i>Old" not in (tmp_path / "f.html").read_text()
    assert "66.7%" in run("frequency", shoes).stdout


def test_elements_and_combinations(shoes):
    def counts(*of):
        rows = frequency(shoes, of=of)["frequencies"]
        return dict(zip(rows["value"], rows["shoes"], strict=True)), rows["sample"].max()

    assert counts("elements") == ({"star": 3, "circle": 2, "text": 1}, 7)
    assert counts("size") == ({"9.5": 4, "10": 2, "8": 1}, 7)
    assert counts("design", "size")[0]["Air Force, 9.5"] == 2


def test_the_map_allows_for_contact_and_finds_the_peak():
    marks, contact = simulate_damage(40, wearer_sd=0)
    damage = frequency(marks, contact=contact, truth="truth")["damage"]
    grid, rates = damage["map"], damage["rates"].set_index("value")
    error = grid["per_cm2"] / true_rate_per_cm2(grid["x"], grid["y"]) - 1
    assert abs(error).median() < 0.15
    assert grid["per_cm2"].sel(x=0.06, y=0.12) > 2 * grid["per_cm2"].sel(x=0, y=0.8)
    assert rates.loc["arch", "marks"] < rates.loc["toe", "marks"] / 2
    assert rates.loc["arch", "low"] < 0.085 < rates.loc["arch", "high"]
    assert np.isnan(grid["per_cm2"].sel(x=0.3, y=0.5))


def test_the_limits_of_the_map_hold_a_sharp_peak():
    def rate(x, y):
        return 0.08 + 0.32 * np.exp(-(x**2 + (y - 0.7) ** 2) / (2 * 0.04**2))

    covered = []
    for seed in range(20):
        marks, contact = simulate_damage(10, rate_per_cm2=rate, seed=seed)
        at = damage_frequencies(code_marks(marks), contact)["map"].sel(x=0, y=0.7)
        covered.append(at["low"] <= 0.4 <= at["high"])
    assert sum(covered) >= 19


def test_the_upper_limit_allows_for_a_few_wearers_with_much_damage():
    rng = np.random.default_rng(0)
    counts = rng.poisson(20 * rng.lognormal(-0.5, 1, (30, 4000)))
    _, low, high = rate_limits(counts, np.ones(counts.shape), 30)
    assert ((low <= 20) & (high >= 20)).mean() > 0.94


def test_examiners_are_averaged_and_clean_shoes_count():
    contact = pd.DataFrame({"source": list("abcd"), "x": 0, "y": 0.5, "area_mm2": 1000})
    rows = [("a", "E1", 0, 0.5), ("a", "E2", 0, 0.5), ("b", "E1", 0, 0.5), ("c", "E1", None, None)]
    marks = pd.DataFrame(rows, columns=["source", "examiner", "x", "y"])
    damage = frequency(marks, contact=contact)["damage"]
    whole = damage["rates"].iloc[0]
    assert (whole["per_cm2"], damage["not_examined"]) == (pytest.approx(2 / 30), 1)
    assert whole["high"] > chi2.ppf(0.975, 6) / 2 / 30  # the exact Poisson limit


def test_agreement_recovers_the_simulated_examiners(run, simulated, tmp_path):
    for name, table in zip(("marks", "contact"), simulated, strict=True):
        table.to_parquet(tmp_path / f"{name}.parquet")
    options = ["--contact", tmp_path / "contact.parquet", "--truth", "truth", "--shape", "Cut"]
    outputs = ["--json", "--report", tmp_path / "d.html", "--out", tmp_path / "map.csv"]
    result = json.loads(run("frequency", tmp_path / "marks.parquet", *options, *outputs).stdout)
    truth, between = result["agreement"]["truth"], result["agreement"]["between"]
    per_shoe = truth["sensitivity"]["marks"] / 2 / 80
    precision = 0.7 * per_shoe / (0.7 * per_shoe + 2)
    assert truth["sensitivity"]["rate"] == pytest.approx(0.7, abs=0.03)
    assert truth["precision"]["rate"] == pytest.approx(precision, abs=0.03)
    assert between["chance"] < 0.05 < between["low"] < 0.7 * precision < between["high"]
    assert len(pd.read_csv(tmp_path / "map.csv")) == len(result["damage"]["map"])
    assert "another made" in run("frequency", tmp_path / "marks.parquet").stdout


@given(*[st.lists(st.tuples(*[st.floats(0, 0.1)] * 2), max_size=8)] * 2)
def test_matches_are_close_one_to_one_and_as_many_either_way(a, b):
    a, b = (np.reshape(points, (-1, 2)) for points in (a, b))
    in_a, in_b = match_marks(a, b, 0.03)
    assert len(set(in_a)) == len(set(in_b)) == len(in_a) == len(match_marks(b, a, 0.03)[0])
    assert (np.hypot(*(a[in_a] - b[in_b]).T) <= 0.03 + 1e-12).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": 120.0}, {}, "y = 120 is off the sole"),
        ({"x": np.nan}, {}, "only one of x and y"),
        ({"source": "stray"}, {}, "'stray', have no area"),
        ({"group": "other"}, {}, "more than one group"),
        ({}, {"truth": "Truht"}, "no row has the examiner"),
        ({}, {"shape": "star"}, "cut, hole, scratch"),
        ({}, {"of": ["shape"]}, "options of one sort"),
    ],
)
def test_mistakes_are_named(change, options, message):
    marks, contact = simulate_damage(3)
    for column, value in change.items():
        marks.loc[0, column] = value
    with pytest.raises(TreadError, match=message):
        frequency(marks, contact=contact, **options)
