import numpy as np
import pandas as pd
import pytest

from tests.analysis.engine.toys import Study
from tread.formats.errors import TreadError
from tread.formats.scores import read_scores
from tread.workflows.slr import slr_apply, slr_fit


def pairs_of(table):
    return set(map(frozenset, zip(table["item_a"], table["item_b"], strict=True)))


def test_close_scores_mates_and_close_non_mates_and_loses_nothing_else(study, toy):
    study.rows["000.txt"]["class"] = ""  # its mates still count, but an empty class matches none
    study.save()
    study.score(pairs="close")
    close = study.check(whole=False)
    assert toy.work["pairs"] == len(close) == 55 + 2 + 66 + 66 + 6
    study.score()
    every = study.check()
    wanted = every.query("class_a == class_b or source_a == source_b")
    assert pairs_of(close) == pairs_of(wanted)
    study.score(pairs="close:group")
    assert pairs_of(study.check(whole=False)) == pairs_of(every.query("group_a == group_b"))
    study.score()
    study.check()
    assert toy.work["pairs"] == 780


def test_a_list_is_scored_in_either_order_and_opens_only_its_items(study, toy):
    listed = pd.DataFrame({"item_a": ["039.txt", "001.txt"], "item_b": ["002.txt", "039.txt"]})
    study.score(pairs=pd.concat([listed, listed]))
    assert pairs_of(study.check(whole=False)) == pairs_of(listed)
    assert (toy.work["items"], toy.work["pairs"]) == (3, 2)
    study.score(pairs=".\\" + listed)
    assert pairs_of(study.check(whole=False)) == pairs_of(listed)
    with pytest.raises(TreadError, match="not in the manifest"):
        study.score(pairs=listed.assign(item_b="2.txt"))


def test_a_sample_is_seeded_stratified_and_gives_the_same_ratios(toy, tmp_path):
    study = Study(tmp_path, 240)
    study.score("all.parquet")
    study.score(pairs="sample:800")
    every, sample = read_scores(study.path("all.parquet")), study.check(whole=False)
    for stratum, size in (
        ("source_a == source_b", 240),
        ("source_a != source_b and class_a == class_b", 800),
        ("class_a != class_b", 800),
    ):
        rows = sample.query(stratum)
        assert len(rows) == pytest.approx(size, rel=0.1)
        assert rows["sampling_weight"].sum() == pytest.approx(len(every.query(stratum)), rel=0.1)
    assert (sample.query("source_a == source_b")["sampling_weight"] == 1).all()

    probes = pd.DataFrame({"score": [-0.2, -0.5, -1.0]})
    for non_mates in (None, "all"):
        whole, part = (
            slr_apply(slr_fit(table, non_mates=non_mates), probes)["log10_lr"]
            for table in (every, sample)
        )
        np.testing.assert_allclose(part, whole, atol=0.12)

    study.rows = dict(reversed(study.rows.items()))
    study.save()
    for seed in (0, 1):
        study.score("again.csv", pairs="sample:800", seed=seed)
        assert (pairs_of(read_scores(study.path("again.csv"))) == pairs_of(sample)) == (seed == 0)


def test_a_sample_of_a_grown_study_equals_a_fresh_one(study):
    study.score(pairs="sample:60")
    study.add(range(40, 60))
    assert study.score(pairs="sample:60")["pairs"]["reused"] > 60
    study.score("fresh.zarr", pairs="sample:60")
    pd.testing.assert_frame_equal(study.check(whole=False), study.check("fresh.zarr", whole=False))
