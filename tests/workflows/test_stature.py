import json

import numpy as np
import pandas as pd
import pytest

from tread.formats.errors import TreadError
from tread.workflows.stature import estimate_stature, fit_stature, load_stature_model


def people(count, seed=0):
    rng = np.random.default_rng(seed)
    male = rng.random(count) < 0.5
    foot = 240 + 25 * male + rng.normal(0, 12, count)
    stature = 700 + 3.8 * foot + 40 * male + rng.normal(0, 45, count)
    return pd.DataFrame(
        {"sex": np.where(male, "M", "F"), "stature_mm": stature, "foot_length_mm": foot}
    )


def test_one_stratum_gives_the_textbook_prediction_interval():
    import statsmodels.api as sm

    table = people(20).drop(columns="sex")
    case = pd.DataFrame({"foot_length_mm": [245.0, 265.0]})
    found = estimate_stature(case, model=fit_stature(table, population="made up"))
    line = sm.OLS(table["stature_mm"], sm.add_constant(table["foot_length_mm"])).fit()
    expected = line.get_prediction(sm.add_constant(case)).conf_int(obs=True)
    assert found[["low_mm", "high_mm"]].to_numpy() == pytest.approx(expected)
    assert found["probability_male"].isna().all()


@pytest.mark.parametrize("hidden", [["stature_mm"], ["stature_mm", "sex"]])
def test_intervals_cover_new_people(hidden):
    model, new = fit_stature(people(2000), population="made up"), people(4000, seed=1)
    found = estimate_stature(new.drop(columns=hidden), model=model)
    assert 0.935 < new["stature_mm"].between(found["low_mm"], found["high_mm"]).mean() < 0.96


def test_the_default_allows_for_other_populations_and_a_fitted_model_does_not():
    case = pd.DataFrame({"foot_length_mm": [260]})
    default = estimate_stature(case).iloc[0]
    assert default["high_mm"] - default["high_within_mm"] > 25
    assert default["low_within_mm"] - default["low_mm"] > 25
    own = estimate_stature(case, model=fit_stature(people(200), population="made up")).iloc[0]
    assert (own["low_mm"], own["high_mm"]) == (own["low_within_mm"], own["high_within_mm"])


def test_the_default_interval_covers_civilians(data):
    sample = pd.concat(pd.read_csv(data("stature") / f"{n}.csv") for n in ("stepup", "rohren"))
    found = estimate_stature(sample.drop(columns="sex")).dropna(subset="low_mm")
    assert found["stature_mm"].between(found["low_mm"], found["high_mm"]).mean() > 0.93


def test_the_sex_estimate_ignores_the_share_of_men_in_the_sample():
    table = people(3000)
    mostly_men = table[(table["sex"] == "M") | (table.index % 5 == 0)]
    model = fit_stature(mostly_men, population="made up")
    found = estimate_stature(pd.DataFrame({"foot_length_mm": [252.5]}), model=model)
    assert found["probability_male"][0] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({"foot_length_mm": 170}, "children"),
        ({"foot_length_mm": 26.5}, "outside"),
        ({"foot_length_mm": 250, "age_years": 12}, "age_years"),
        ({"foot_length_mm": 305, "foot_breadth_mm": 81}, "Hardly anyone"),
        ({"foot_length_mm": 250, "sex": "2"}, "not understood"),
        ({"person": "unmeasured"}, "none of"),
    ],
)
def test_no_figure_outside_the_range(case, reason):
    found = estimate_stature(pd.DataFrame([case, {"foot_length_mm": 260}]))
    assert (
        reason in found["reason"][0]
        and found.loc[0, "stature_estimate_mm":"log10_lr_male"].isna().all()
    )
    assert 1650 < found["stature_estimate_mm"][1] < 1750


def test_a_print_gives_a_wider_interval_than_its_foot():
    cases = pd.DataFrame([{"foot_length_mm": 260}, {"print_length_mm": 260 * 0.94}])
    foot, print_ = estimate_stature(cases).itertuples()
    assert print_.stature_estimate_mm == pytest.approx(foot.stature_estimate_mm, abs=10)
    assert print_.high_mm - print_.low_mm > foot.high_mm - foot.low_mm + 10
    assert "print is 94%" in print_.note


def test_commands(run, tmp_path):
    people(60).to_csv(table := tmp_path / "people.csv", index=False)
    run("stature", "fit", table, "--population", "Ames", "--out", model := tmp_path / "model.json")
    text = run("stature", "estimate", "--foot-length", 250, "--model", model).stdout
    assert "Population: Ames" in text and "95% interval" in text
    rows = json.loads(run("stature", "estimate", table, "--json").stdout)["rows"]
    assert len(rows) == 60 and "ANSUR II" in rows[0]["population"]
    assert (
        "no stature model" in run("stature", "estimate", table, "--model", table, status=2).stderr
    )
    with pytest.raises(TreadError, match="only 5 rows"):
        fit_stature(people(5), population="few")


def test_ansur_is_what_the_shipped_model_holds(data):
    shipped = load_stature_model()
    model = fit_stature(data("stature") / "ansur2.csv", population="x", measures=shipped.measures)
    assert model.strata["male"].covariance == pytest.approx(shipped.strata["male"].covariance)
    assert all(v["rmse_mm"] <= 48 and 0.94 <= v["coverage"] <= 0.96 for v in model.validation)


def test_a_fit_refuses_a_sex_that_it_does_not_understand():
    coded = pd.DataFrame({"stature_mm": [1700], "foot_length_mm": [260], "sex": ["2"]})
    with pytest.raises(TreadError, match="the sex '2' is not understood"):
        fit_stature(coded, population="Adults")
