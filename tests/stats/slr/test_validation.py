import numpy as np
import pytest

from tread.stats.population import collect_pairs
from tread.stats.slr import study
from tread.stats.slr.ratio import UnsupportedError
from tread.stats.slr.simulation import SHAPES, SimulatedStudy
from tread.stats.slr.validation import cllr, cross_entropy, folds_of, least_cllr, validate

PAIRS = collect_pairs(SimulatedStudy(wearers=10, items=3).table(0))


def test_every_pair_is_tested_once_by_a_model_that_saw_neither_unit():
    tested = np.zeros(len(PAIRS))
    for training, test in folds_of(PAIRS):
        assert not np.isin(training.units, PAIRS.units[test]).any()
        tested += test
    assert (tested == 1).all()


def test_bands_of_time_gaps_are_validated_as_they_are_applied():
    table = SimulatedStudy(wearers=10, items=3).table(0)
    apart, mated = table.index % 2 == 0, table["source_a"] == table["source_b"]
    table = table.assign(gap_days=100 * apart, score=table["score"] - 2 * (apart & mated))
    found, given = (validate(collect_pairs(table, given=name)) for name in (None, "gap_days"))
    assert found.cllr.value == pytest.approx(given.cllr.value)
    assert found.as_dict()["non_mates"]["pairs"] == (~mated).sum()
    methods = study.compare_methods(collect_pairs(table), methods=["logistic"], repeats=2)
    assert methods["cllr"].between(0, 1).all()


def test_costs_by_hand():
    assert cllr(PAIRS, np.zeros(len(PAIRS))) == pytest.approx(1)
    assert cllr(PAIRS, np.where(PAIRS.mated, 1.0, -1)) == pytest.approx(np.log2(1.1))
    assert least_cllr(np.array([[0, 1.0], [1.0, 0]])) == 0
    assert least_cllr(np.array([[1.0, 0], [0, 1.0]])) == pytest.approx(1)
    assert least_cllr(np.array([[0, 0.5, 0.5], [0.5, 0.5, 0]])) == pytest.approx(0.5)
    at_one_in_ten = cross_entropy(np.zeros(1), np.ones((2, 1)), np.log10(1 / 9))
    assert at_one_in_ten == pytest.approx(0.469, abs=1e-3)


def test_validation_is_near_the_cost_of_the_true_ratio():
    result = validate(PAIRS)
    true = cllr(PAIRS, SimulatedStudy().true_log10_lr(PAIRS.values[:, 0]))
    assert result.cllr_min.value < result.cllr.value < true + 0.15
    assert result.cllr.low < result.cllr.value < result.cllr.high
    wrong = PAIRS.mated & (result.log10_lr < 0)
    assert result.misleading["mates_below_1"].value == pytest.approx(wrong.sum() / 60)


def test_a_score_that_knows_only_the_wearer_does_not_validate():
    table = SimulatedStudy(wearers=12, items=3).table(0)
    luck = np.random.default_rng(0).normal(size=(12, 12))
    table["score"] = luck[table["group_a"].cat.codes, table["group_b"].cat.codes]
    assert validate(collect_pairs(table)).cllr.value > 0.95


def test_too_few_units_are_refused():
    with pytest.raises(UnsupportedError, match="at least 5"):
        validate(PAIRS.take((PAIRS.units < 4).all(axis=1)))


@pytest.mark.parametrize("shape", SHAPES)
def test_simulated_scores_have_the_stated_distributions(shape):
    design = SimulatedStudy(wearers=5, items=2, shape=shape)
    mated = collect_pairs(design.table()).mated
    scores = np.array([design.scores(seed) for seed in range(600)])
    for rows, law in zip((mated, ~mated), SHAPES[shape], strict=True):
        shares = [(scores[:, rows] < law.ppf(share)).mean() for share in (0.1, 0.5, 0.9)]
        assert shares == pytest.approx([0.1, 0.5, 0.9], abs=0.03)


def test_the_interval_covers_and_ignoring_the_wearer_narrows_it():
    design = SimulatedStudy(wearers=10, left_right=1)
    by_wearer, by_shoe = (
        study.simulate_methods(design, methods=["kernel"], runs=60, unit=unit).iloc[0]
        for unit in ("group", "source")
    )
    assert by_wearer["coverage"] > 0.92
    assert by_shoe["width"] < 0.9 * by_wearer["width"]


def test_the_forecast_of_volunteers_comes_true():
    needs = study.volunteers_needed(PAIRS, method="kernel", factors=[2], ratios=[1000])
    for_precision, for_size = needs["units_needed"]
    assert for_size == 500
    larger = collect_pairs(SimulatedStudy(wearers=for_precision, items=3).table(1))
    again = study.volunteers_needed(larger, method="kernel", factors=[2])["units_needed"][0]
    assert 0.4 < again / for_precision < 2.5
