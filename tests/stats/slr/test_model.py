import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tread.formats.errors import TreadError
from tread.stats.population import collect_pairs
from tread.stats.slr.kernel import independent_set
from tread.stats.slr.model import SlrModel, fit_model
from tread.stats.slr.ratio import METHODS, WIDENING
from tread.stats.slr.simulation import SimulatedStudy

STUDY = SimulatedStudy(wearers=8, items=3)
RATIO = ["log10_lr", "low", "high"]
MATCHER = {"kind": "shoe", "method": "detail", "version": 1, "model": None}
both_methods = pytest.mark.parametrize("method", ["kernel", "logistic"])


@pytest.fixture
def table():
    frame = STUDY.table(1)
    return frame.astype(dict.fromkeys(frame.columns[:-1], "str"))


def mated(table):
    return table["source_a"] == table["source_b"]


def fit(table, method=None, **options):
    return fit_model(collect_pairs(table, **options), method=method)


def ratios(model, scores, **columns):
    return model.apply(pd.DataFrame({"score": np.asarray(scores, float), **columns}))


def curve(table, method=None, scores=(0.5, 1, 1.5, 2, 2.5)):
    return ratios(fit(table, method), scores)[RATIO].to_numpy()


def test_kernel_equals_a_plain_implementation_with_its_jackknife(table):
    at = np.array([1.0, 1.5, 2.0])

    def plain(rows):
        logs = []
        for own, independent in ((rows[mated(rows)], 16), (rows[~mated(rows)], 8)):
            weight = 1 / own.groupby(["source_a", "source_b"])["score"].transform("size")
            weight, z = weight.to_numpy() / weight.sum(), own["score"].to_numpy()
            mean, f = weight @ z, (4 / (3 * independent)) ** 0.4
            width = math.sqrt(f / (1 + f) * weight @ (z - mean) ** 2)
            centres = mean + (z - mean) / math.sqrt(1 + f)
            logs.append(np.log10(stats.norm.pdf(at[:, None], centres, width) @ weight))
        return logs[0] - logs[1]

    groups = table["group_a"].unique()
    left = [plain(table[(table["group_a"] != g) & (table["group_b"] != g)]) for g in groups]
    margin = WIDENING * stats.t.ppf(0.975, 7) * np.sqrt(7 * np.var(left, axis=0))
    expected = plain(table)[:, None] + margin[:, None] * [0, -1, 1]
    cap = math.log10(16)
    np.testing.assert_allclose(curve(table, scores=at), expected.clip(-cap, cap), atol=0.01)


def test_logistic_equals_scikit_learn(table):
    from sklearn.linear_model import LogisticRegression

    pairs = collect_pairs(table)
    weight = pairs.weight / (2 * np.bincount(pairs.mated, pairs.weight)[pairs.mated * 1])
    mean = weight @ pairs.values[:, 0]
    spread = math.sqrt(weight @ (pairs.values[:, 0] - mean) ** 2)
    theirs = LogisticRegression(C=16 / 0.1, tol=1e-8)
    theirs.fit((pairs.values - mean) / spread, pairs.mated, weight)
    expected = theirs.decision_function((np.array([[1.0], [2.0]]) - mean) / spread) / math.log(10)
    np.testing.assert_allclose(curve(table, "logistic", [1, 2])[:, 0], expected, atol=0.002)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", [["score"], ["score", "noise"]])
def test_every_method_finds_the_true_ratio_and_survives_json(method, features):
    study = SimulatedStudy(wearers=40, items=2, left_right=0)
    table = study.table(0).assign(noise=lambda t: np.random.default_rng(0).normal(size=len(t)))
    model = fit(table, method, features=features)
    scores = [study.score_at(true) for true in (-1, 0, 1)]
    found = ratios(model, scores, noise=0.0)
    np.testing.assert_allclose(found["log10_lr"], [-1, 0, 1], atol=0.8)
    assert (found["low"] < found["log10_lr"]).all() and (found["log10_lr"] < found["high"]).all()
    stored = SlrModel.from_json(model.model_dump_json().encode())
    pd.testing.assert_frame_equal(ratios(stored, scores, noise=0.0), found)


def test_a_model_of_the_first_release_still_opens():
    model = SlrModel.from_json((Path(__file__).parent / "slr-version-1.json").read_bytes())
    assert ratios(model, [1.5])[RATIO].iloc[0].tolist() == pytest.approx(
        [0.261, -0.426, 0.949], abs=1e-3
    )


@pytest.mark.parametrize("data", [b"", b"[]", b'{"usable": true, "version": 2}', b"[" * 5000])
def test_other_files_are_no_models(data):
    with pytest.raises(TreadError, match="not an SLR model"):
        SlrModel.from_json(data)


@both_methods
def test_a_mate_at_0_and_a_non_mate_at_1(table, method):
    table["score"] = stats.norm.cdf(table["score"] - 1.5)
    table.loc[[mated(table).idxmax(), mated(table).idxmin()], "score"] = [0, 1]
    found = curve(table, method, [0, 0.1, 0.9, 1])
    assert np.isfinite(found).all()
    assert found[0, 0] <= found[1, 0] < 0 < found[2, 0] <= found[3, 0]


@both_methods
@pytest.mark.parametrize("shape", ["ties", "integers", "separated"])
def test_awkward_scores(table, method, shape):
    score = table["score"]
    table["score"] = {
        "ties": score.where(score > score.quantile(0.8), 0),
        "integers": (score + 5).round().astype(int),
        "separated": mated(table) * 1.0,
    }[shape]
    found = curve(table, method, [table["score"].min(), table["score"].max()])
    assert found[0, 0] < -0.5 and found[1, 0] > 0.5
    assert (abs(found) <= math.log10(16)).all()


@both_methods
def test_lower_is_more_alike(table, method):
    flipped = curve(table.assign(score=-table["score"]), method, [3, -0.5, -2, -9])
    np.testing.assert_allclose(flipped, curve(table, method, [-3, 0.5, 2, 9]), atol=0.01)


@both_methods
def test_a_score_far_out_is_clamped_capped_and_flagged(table, method):
    found = ratios(fit(table, method), [-100, 100])
    assert found["log10_lr"].tolist() == pytest.approx([-math.log10(16), math.log10(16)])
    assert found["note"].str.contains("outside the range.*at the cap").all()


@both_methods
def test_a_copy_of_a_feature_and_a_constant_are_dropped_and_named(table, method):
    table = table.assign(copy=table["score"], flat=1.0)
    model = fit(table, method, features=["score", "copy", "flat"])
    assert model.features == ["score"]
    assert any("copy, flat" in note for note in model.notes)


@both_methods
@pytest.mark.parametrize("named", [True, False])
def test_repeated_rows_do_not_move_the_ratio(table, method, named):
    table = table if named else table.drop(columns=["item_a", "item_b"])
    one_pair = table[(table["source_a"] == "source0") & (table["source_b"] == "source5")]
    swapped = table.rename(columns=lambda c: c[:-1] + {"a": "b", "b": "a"}.get(c[-1], c[-1]))
    for extra in (9 * [table[~mated(table)]], 49 * [one_pair], [swapped]):
        longer = pd.concat([table, *extra], ignore_index=True)
        np.testing.assert_allclose(curve(longer, method), curve(table, method), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda t: t[~mated(t)], "no mates"),
        (lambda t: t[mated(t)], "no non-mates"),
        (lambda t: t.assign(score=0.5), "same score"),
        (lambda t: t.assign(score=np.nan), "No mated pair has a score"),
        (lambda t: t[t["group_b"] < "group2"], "only 2 of the 3"),
        (lambda t: t[mated(t) | (t["group_a"] == "group0")], "one and the same unit"),
    ],
)
def test_data_that_support_no_ratio_give_a_model_that_refuses(table, change, reason):
    model = fit(change(table))
    assert not model.usable and reason in model.reason
    with pytest.raises(TreadError, match=reason):
        ratios(model, [1])


def test_beyond_the_cap_a_higher_score_never_has_a_weaker_interval(table):
    table["score"] += 5 * mated(table)
    table.loc[mated(table).idxmin(), "score"] = 7
    value, low, _ = curve(table, scores=np.linspace(7.5, table["score"].max(), 50)).T
    assert np.allclose(value, math.log10(16)) and (np.diff(low) > -1e-9).all()


def test_non_mates_on_both_sides_of_the_mates_are_not_given_the_peak(table):
    table["score"] = np.where(mated(table), 0.1 * (table["score"] - 3), table["score"])
    low, middle, high = curve(table, scores=[-2, 0, 2])[:, 0]
    assert middle > 0.5 and max(low, high) < -1


@pytest.mark.parametrize(
    ("columns", "matcher", "reason"),
    [
        ({}, MATCHER | {"version": 2}, "version 2"),
        ({}, MATCHER | {"method": "other"}, "method other"),
        ({}, MATCHER | {"model": "ab12"}, "model ab12"),
        ({"gap_days": 200}, MATCHER, "time gap"),
        ({"date_a": "2020-01-01", "date_b": "2021-01-01"}, None, "time gap"),
        ({"method_a": "film", "method_b": "scan"}, MATCHER, "captured only by"),
        ({"method_a": "film"}, MATCHER, "captured only by"),
        ({"overlap_cm2": 30}, MATCHER, "overlap"),
        ({"class_a": "x", "class_b": "y"}, MATCHER, "differ in class"),
        ({"status": "duplicate"}, MATCHER, "copy"),
    ],
)
def test_a_pair_outside_the_background_gets_a_reason_and_no_ratio(table, columns, matcher, reason):
    usual = {"method_a": "scan", "method_b": "scan", "class_a": "x", "class_b": "x"}
    table = table.assign(gap_days=table.index % 91, overlap_cm2=100.0, **usual)
    table.attrs["matcher"] = MATCHER
    model = fit(table)
    assert ratios(model, [2], gap_days=60, overlap_cm2=95, **usual)["log10_lr"].notna().all()
    pair = pd.DataFrame({"score": [2.0], **columns})
    pair.attrs["matcher"] = matcher
    found = model.apply(pair).iloc[0]
    assert found[RATIO].isna().all() and reason in found["reason"]


def test_conditioning_on_the_time_gap(table):
    worn = table.index % 2 == 0
    table = table.assign(gap_days=100 * worn, score=table["score"] - 1.5 * (worn & mated(table)))
    found = ratios(fit(table, given="gap_days"), 4 * [0.5], gap_days=[0, 100, 50, np.nan])
    assert found["log10_lr"][1] > found["log10_lr"][0] + 0.4
    assert "covers only" in found["reason"][2] and "unknown" in found["reason"][3]


def worn(table, days=100, fall=2.0):
    """Half of the pairs are `days` apart, and the mates among those score lower."""
    apart = table.index % 2 == 0
    return table.assign(gap_days=days * apart, score=table["score"] - fall * (apart & mated(table)))


@both_methods
def test_by_default_a_pair_is_weighed_against_mates_of_its_own_time_gap(table, method):
    table, scores, gaps = worn(table), [0.5, 1.5, 0.5, 1.5], [0, 0, 100, 100]
    model = SlrModel.from_json(fit(table, method).model_dump_json().encode())
    like = ratios(fit(table, method, given="gap_days"), scores, gap_days=gaps)
    assert np.allclose(ratios(model, scores, gap_days=gaps)[RATIO], like[RATIO])
    pooled = ratios(fit(table.drop(columns="gap_days"), method), scores)
    unknown = ratios(model, scores)
    assert np.allclose(unknown["log10_lr"], pooled["log10_lr"])
    assert (unknown["low"] <= like["low"]).all() and (unknown["high"] >= like["high"]).all()
    assert pooled["log10_lr"][0] > like["log10_lr"][0] + 0.3


def test_a_gap_between_two_bands_gets_the_weaker_ratio_and_both_intervals(table):
    model, scores = fit(worn(table)), np.linspace(-2, 5, 30)
    short, between, long = (ratios(model, scores, gap_days=days) for days in (0, 50, 100))
    for band in (short, long):
        assert (between["log10_lr"].abs() <= band["log10_lr"].abs()).all()
        assert (between["log10_lr"] * band["log10_lr"] >= 0).all()
        assert (between["low"] <= band["low"]).all() and (between["high"] >= band["high"]).all()
    assert between["log10_lr"].iloc[-1] > 0 and between["note"].str.contains("weaker of").all()
    assert model.bands_for(50) == ["0 days", "91 to 180 days"] and model.bands_for(101) == []


def test_mates_of_one_day_do_not_speak_for_a_gap_that_one_wearer_alone_has(table):
    late = mated(table) & (table["group_a"] == "group0")
    model = fit(table.assign(gap_days=100 * late, score=table["score"] - 3 * late))
    found = ratios(model, [1, 1], gap_days=[0, 100])
    assert found["log10_lr"].notna().tolist() == [True, False]
    assert "only for gaps of 0 days" in found["reason"][1]


@pytest.mark.parametrize(
    ("column", "usual", "odd", "reason"),
    [("method_a", "scan", "film", "captured only by: scan"), ("overlap_cm2", 99, 20, "overlap")],
)
def test_a_pair_unlike_the_mates_of_its_own_band_gets_no_ratio(table, column, usual, odd, reason):
    table = worn(table).assign(method_b="scan")
    table[column] = np.where(table.index % 4 == 1, odd, usual)  # on the same day only
    found = ratios(fit(table), [1, 1, 1], gap_days=[0, 50, 100], method_b="scan", **{column: odd})
    assert found["log10_lr"].notna().tolist() == [True, False, False]
    assert reason in found["reason"][2]


@pytest.mark.parametrize("covariate", [None, "gap_days"])
def test_gaps_within_one_band_are_pooled_with_a_note(table, covariate):
    table = worn(table, days=20)
    table["gap_days"] += 1
    model = fit(table, given=covariate)
    (note,) = [note for note in model.notes if "pools all gaps" in note]
    assert not model.gap_bands and note.endswith("such as gap_days:11.")
    advised = fit(table, given="gap_days:11")
    assert len(advised.strata) == 2 and "pools" not in str(advised.notes)


def test_an_anchored_ratio_follows_its_own_source():
    table = SimulatedStudy(wearers=6, items=8).table(0)
    table.loc[mated(table) & (table["source_a"] == "source3"), "score"] += 4
    model = fit(table, anchor="source3")
    assert ratios(model, [2.5])["log10_lr"][0] < 0 < curve(table, scores=[2.5])[0, 0]
    assert "anchored" in ratios(model, [2.5], source_a="source1", source_b="source2")["reason"][0]


def test_a_learned_score_is_calibrated_only_on_sources_that_it_never_saw(table):
    learned = MATCHER | {"model": "ab12"}
    table.attrs["matcher"] = learned | {"trained_on": {"groups": list(table["group_a"].unique())}}
    assert "out-of-fold" in fit(table).reason
    table.attrs["matcher"] = learned | {"trained_on": {"sources": ["source0", "source1"]}}
    assert fit(table).background.mates["sources"] == 14
    table.attrs["matcher"] |= {"out_of_fold": True}
    assert fit(table).background.mates["sources"] == 16
    table.attrs["matcher"] = learned
    assert any("does not say" in note for note in fit(table).notes)
    table.attrs["matcher"] = learned | {"method": "trained"}
    with pytest.raises(TreadError, match="no longer says"):
        fit(table)


def test_an_independent_set_uses_each_source_once(table):
    pairs = collect_pairs(table[~mated(table)])
    rows = independent_set(pairs, np.random.default_rng(0))
    assert sorted(pairs.sources[rows].ravel()) == list(range(16))


@given(
    scores=st.lists(st.floats(-1e30, 1e30) | st.floats(0, 1), min_size=2, max_size=9),
    method=st.sampled_from(METHODS),
)
def test_any_scores_give_ordered_capped_ratios_or_a_reason(scores, method):
    table = SimulatedStudy(wearers=5, items=2).table(0)
    table["score"] = np.resize(scores, len(table))
    before = table.copy()
    model = fit(table, method)
    assert model.usable == (len(set(scores)) > 1)
    if model.usable:
        value, low, high = model.apply(table)[RATIO].to_numpy().T
        assert ((low >= -1) & (low <= value) & (value <= high) & (high <= 1)).all()
    pd.testing.assert_frame_equal(table, before)
