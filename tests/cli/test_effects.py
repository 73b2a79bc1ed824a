import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import f_oneway, rankdata
from statsmodels.multivariate.manova import MANOVA

from tread.formats.errors import TreadError
from tread.report.effects_text import verdict
from tread.stats.effects.design import make_design
from tread.stats.effects.permutation import mixed_f, mrpp_and_anosim, pillai
from tread.workflows.effects import effects
from tread.workflows.evaluate import evaluate


def scores(per_day=0.0, replicates=2):
    """Eight wearers who differ much, with two shoes, three visits, and one operator each."""
    rng = np.random.default_rng(0)
    wearer, foot, visit, _ = np.indices((8, 2, 3, replicates)).reshape(4, -1)
    items = pd.DataFrame(
        {"item": range(len(foot)), "source": 2 * wearer + foot, "group": wearer, "class": foot}
        | {"visit": visit, "date": [f"2024-01-{1 + 10 * v:02}" for v in visit]}
        | {"operator": np.array(["<i>ann", "bo"])[wearer % 2]}
    )
    a, b = np.triu_indices(len(items), 1)
    table = items.iloc[a].add_suffix("_a").reset_index(drop=True)
    table = table.join(items.iloc[b].add_suffix("_b").reset_index(drop=True))
    own = np.array([2, 1, -1, -2, 1, 0, 0, -1])[wearer] + rng.normal(0, 0.05, (8, 3))[wearer, visit]
    score = own[a] + own[b] + per_day * 10 * abs(visit[a] - visit[b])
    return table.assign(score=score + rng.normal(0, 0.1, len(a)), other=rng.normal(size=len(a)))


def test_a_fall_with_time_is_found_and_sized(run, tmp_path):
    scores(-0.02).to_csv(tmp_path / "s.csv", index=False)
    options = ["--by", "Date", "--features", "score,other", "--permutations", 99]
    printed = run(
        "effects", tmp_path / "s.csv", *options, "--json", "--report", tmp_path / "e.html"
    )
    result = json.loads(printed.stdout)
    assert (result["units"], result["observations"], result["pairs"]) == (8, 48, 240)
    assert result["tests"]["manova"]["p"] < 0.05 and result["anova"][0]["p"] == 0.01
    assert [row["p_adjusted"] < 0.05 for row in result["anova"]] == [True, False]
    assert result["trends"][0]["slope"] == pytest.approx(-0.02, rel=0.1)
    assert result["cost_of_change"][0]["low"] < -0.8 / 3 < result["cost_of_change"][0]["high"]
    assert "it shows in: score." in run("effects", tmp_path / "s.csv", *options).stdout


def test_wearers_are_not_mistaken_for_their_operator_however_many_replicates(tmp_path):
    table = scores(replicates=5)
    before, mates = table.copy(), table.query("source_a == source_b")
    assert f_oneway(*(rows for _, rows in mates.groupby("operator_a")["score"])).pvalue < 1e-3
    result = effects(table, by="operator", permutations=199, report=tmp_path / "e.html")
    assert (result["arrangements"], result["within_units"]) == (70, False)
    assert min(test["p"] for test in result["tests"].values()) > 0.1
    assert "<i>ann" not in (tmp_path / "e.html").read_text()
    pd.testing.assert_frame_equal(table, before)


def test_wearers_are_tested_by_their_shoes_and_non_mates_can_be_studied():
    assert effects(scores(), by="group", permutations=99)["tests"]["manova"]["p"] < 0.05
    result = effects(scores(-0.02), by="visit", non_mates="class", permutations=39)
    assert result["pairs"] == 2 * 28 * 36 and result["trends"]["p"][0] < 0.05


def test_a_cost_that_no_shuffle_changes_still_leads_the_verdict():
    table = scores().query("visit_a < 2 and visit_b < 2")
    result = effects(table.assign(score=table.eval("score - (visit_a != visit_b)")), by="visit")
    assert result["cost_of_change"]["high"][0] < -0.9
    assert "lower than where they agree" in verdict(result)


def test_pairs_that_fail_count_as_the_lowest():
    table = scores()
    table.loc[table.eval("visit_a == 2 or visit_b == 2"), "score"] = np.nan
    result = effects(table, by="visit", permutations=99)
    assert result["tests"]["manova"]["p"] < 0.05 and "count as the lowest" in result["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "weight"}, "no columns weight_a"),
        ({"by": "source"}, "--by group"),
        ({"by": "operator", "blocks": ["operator"]}, "cannot be told apart"),
        ({"by": "visit", "features": ["ncc"]}, "no feature 'ncc'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(TreadError, match=message):
        effects(scores(), **options)


def test_the_statistics_are_the_textbook_ones():
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    points = rng.normal(size=(30, 2)) + labels[:, None] / 2
    points -= points.mean(axis=0)
    frame = pd.DataFrame(points, columns=["x", "y"])
    manova = MANOVA.from_formula("x + y ~ C(g)", frame.assign(g=labels)).mv_test()["C(g)"]["stat"]
    assert pillai(points)(labels) == pytest.approx(manova.loc["Pillai's trace", "Value"])
    distances, within = pdist(points), pdist(labels[:, None]) == 0
    ranks = rankdata(distances)
    anosim = (ranks[~within].mean() - ranks[within].mean()) / (len(ranks) / 2)
    mrpp = 1 - distances[within].mean() / distances.mean()
    assert mrpp_and_anosim(points, rng)(labels) == pytest.approx((mrpp, anosim))
    sides = pd.DataFrame({"unit": range(30), "block": 0, "value": labels})
    design = make_design(frame, pd.concat([sides] * 2, ignore_index=True), factor="g", rng=rng)
    expected = f_oneway(*(points[labels == k] for k in range(3))).statistic
    assert mixed_f(design, [0, 0])(labels) == pytest.approx(expected)


def test_a_gap_in_a_numeric_factor_leaves_it_numeric_and_a_stray_word_is_named():
    def with_cell(text):
        table = scores(-0.02).astype({"visit_a": str, "visit_b": str})
        for side in "ab":
            table.loc[table[f"item_{side}"] == 0, f"visit_{side}"] = text
        return effects(table, by="visit", permutations=19)

    empty, spelled = with_cell(None), with_cell("N/A")
    assert spelled["pairs"] == empty["pairs"] == 235
    pd.testing.assert_frame_equal(spelled["trends"], empty["trends"])
    assert any("because of '2nd'" in note for note in with_cell("2nd")["notes"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_many_small_groups_raise_no_warning():
    shoes = np.arange(60)
    table = pd.DataFrame({"source_a": shoes, "source_b": shoes, "score": np.sin(shoes)})
    table = table.assign(group_a=shoes // 2, group_b=shoes // 2)
    assert effects(table, by="group", permutations=9)["classifiers"]


def test_a_missing_score_is_met_with_every_column_or_says_that_there_are_more():
    for count, end in ((40, "feature_number_39."), (80, "and more.")):
        features = {f"feature_number_{n}": 0.0 for n in range(count)}
        table = scores().head().drop(columns="score").assign(**features)
        for job in (evaluate, effects):
            with pytest.raises(TreadError) as error:
                job(table, by="visit")
            assert str(error.value).endswith(end)
