import json

import numpy as np
import pandas as pd
import pytest

from tread.formats.tables import write_table
from tread.report.analysis import summary_section
from tread.report.page import Plot, render_report
from tread.report.slr import case_section
from tread.stats.slr.simulation import SimulatedStudy
from tread.workflows.slr import ratio_for_pair, slr_apply, slr_fit, slr_validate

HAN = "clique_size,med_dist_euc,input_overlap"


@pytest.fixture
def table():
    return SimulatedStudy(wearers=8, items=3).table(0).assign(gap_days=lambda t: t.index % 3 * 50)


@pytest.fixture
def scores(table, tmp_path):
    write_table(table, tmp_path / "scores.csv")
    return tmp_path / "scores.csv"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_fit_and_apply(run, table, scores, tmp_path, suffix):
    model, out = tmp_path / "slr.json", tmp_path / f"ratios.{suffix}"
    assert "8 units" in run("slr", "fit", scores, "--out", model).stdout
    assert str(scores) in json.loads(model.read_text())["provenance"]["inputs"]
    run("slr", "apply", model, scores, "--out", out)
    found = getattr(pd, f"read_{suffix}")(out)
    assert list(found)[: table.shape[1] + 3] == [*table, "log10_lr", "low", "high"]
    np.testing.assert_allclose(found["low"], slr_apply(slr_fit(table), table)["low"], atol=1e-9)


def test_the_callers_frame_is_never_changed(table):
    table = table.set_axis(table.index[::-1] + 7)
    before = table.copy()
    found = slr_apply(slr_fit(table), table)
    slr_validate(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(found[list(table)], table)
    assert not table.attrs


def test_a_model_marked_unusable_is_refused(run, scores, tmp_path):
    model = tmp_path / "slr.json"
    run("slr", "fit", scores, "--out", model)
    marked = json.loads(model.read_text()) | {"usable": False, "reason": "A volunteer withdrew."}
    model.write_text(json.dumps(marked))
    result = run("slr", "apply", model, scores, "--out", tmp_path / "r.csv", status=2)
    assert "withdrew" in result.stderr and not (tmp_path / "r.csv").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--features", "nope"], "--features"),
        (["--method", "nope"], "kernel, logistic"),
        (["--non-mates", "model"], "model_a"),
        (["--given", "gap_days:soon"], "whole days"),
        (["--anchor", "nobody"], "nobody"),
    ],
)
def test_mistakes_name_the_file_and_the_cure(run, scores, tmp_path, options, message):
    for command in (["fit", "--out", tmp_path / "m.json"], ["validate"]):
        result = run("slr", *command, scores, *options, status=2)
        assert message in result.stderr and "scores.csv" in result.stderr


def test_the_scores_are_never_overwritten(run, scores):
    assert "overwritten" in run("slr", "fit", scores, "--out", scores, status=2).stderr


def test_validation_by_time_gap_with_its_report(run, scores, tmp_path):
    report = tmp_path / "report.html"
    output = run("slr", "validate", scores, "--given", "gap_days:0", "--json", "--report", report)
    result = json.loads(output.stdout)
    assert 0 < result["cllr_min"] < result["cllr"] < result["cllr_high"]
    assert "over 0 days" in report.read_text() and "Tippett" in report.read_text()


def test_one_pair(table):
    model = slr_fit(table)
    ratio = ratio_for_pair(model, {"score": 2.5}, matcher=None)
    assert ratio["low"] < ratio["log10_lr"] > 0
    assert any("--gap-days" in caution for caution in ratio["cautions"])
    page = render_report(title="", sections=[case_section(model, {"score": 2.5}, ratio)])
    assert "times as likely if the items have the same source" in page
    lifted = ratio_for_pair(model, {"score": 2.5}, matcher=None, capture=("film", "scan"))
    assert any("how its mates were captured" in caution for caution in lifted["cautions"])
    late = ratio_for_pair(model, {"score": 2.5}, matcher=None, gap_days=101)
    assert np.isnan(late["log10_lr"]) and "time gap" in late["reason"]
    assert "<img" not in render_report(title="", sections=[case_section(model, {}, late)])


def test_a_pair_between_two_bands_is_shown_among_both(table):
    fall = table["gap_days"] / 50 * (table["source_a"] == table["source_b"])
    model = slr_fit(table.assign(score=table["score"] - fall))
    ratio = ratio_for_pair(model, {"score": 2.5}, matcher=None, gap_days=20)
    assert ratio["gap_bands"] == ["0 days", "31 to 90 days"]
    page = render_report(title="", sections=[case_section(model, {"score": 2.5}, ratio)])
    assert "the weaker of their ratios" in page and "Time gap: 31 to 90 days." in page
    assert "<dd>20 days</dd>" in page and "like gap (0 days; 50 days; 100 days)" in page


@pytest.mark.parametrize("days", [None, 0, 100])
def test_the_drawn_curve_and_band_are_the_stated_ratio_and_interval(table, days):
    fall = table["gap_days"] / 50 * (table["source_a"] == table["source_b"])
    model = slr_fit(table.assign(score=table["score"] - fall))
    ratio = ratio_for_pair(model, {"score": 1.0}, matcher=None, gap_days=days)
    blocks = case_section(model, {"score": 1.0}, ratio).blocks
    (axes,) = [block.figure.axes[1] for block in blocks if isinstance(block, Plot)]
    assert np.interp(1, *axes.lines[0].get_data()) == pytest.approx(ratio["log10_lr"], abs=0.02)
    x, y = axes.collections[0].get_paths()[0].vertices.T
    band = y[x == x[abs(x - 1).argmin()]]
    assert [band.min(), band.max()] == pytest.approx([ratio["low"], ratio["high"]], abs=0.03)


@pytest.fixture
def thin(table):
    """Only two wearers came back, and their shoes had changed."""
    late = table["group_a"].isin(["group0", "group1"]) & (table["source_a"] == table["source_b"])
    return table.assign(gap_days=100 * late, score=table["score"] - 3 * late)


def test_an_unknown_gap_is_not_vouched_for_where_a_known_one_is_refused(thin):
    ratio = ratio_for_pair(slr_fit(thin), {"score": 2.5}, matcher=None)
    assert any("holds only for gaps of 0 days" in caution for caution in ratio["cautions"])


def test_a_headline_cllr_names_the_band_that_it_leaves_out(thin):
    result = {"model": slr_fit(thin), "validation": slr_validate(thin), "accuracy": None}
    assert result["validation"]["not_validated"] == ["91 to 180 days"]
    page = render_report(title="", sections=[summary_section(result)])
    assert "leaves out the mates of “91 to 180 days”" in page


def test_study_of_a_table_and_of_a_simulation(run, scores, tmp_path):
    result = json.loads(run("slr", "study", scores, "--repeats", 1, "--json").stdout)
    costs = {row["method"]: row["cllr"] for row in result["methods"]}
    assert len(costs) == 8 and costs["logistic"] < costs["threshold rule"]
    output = run("slr", "study", "--wearers", 6, "--runs", 2, "--report", tmp_path / "r.html")
    assert "a ratio as large as 1,000" in output.stdout
    assert "simulated" in (tmp_path / "r.html").read_text()


def test_real_scores(run, data):
    han = run("slr", "validate", data("scores") / "han.csv", "--features", HAN, "--json")
    assert json.loads(han.stdout)["cllr"] < 0.38
    model = slr_fit(data("scores") / "solemate.csv", features="NCC,correlation_coefficient")
    assert model.features == ["NCC"]
