"""Workflows give one result, however a spreadsheet spelled their tables."""

import itertools

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import tread
from tread.formats.scores import read_scores
from tread.workflows.effects import effects
from tread.workflows.fuse import fuse
from tread.workflows.items import is_item, read_items
from tread.workflows.slr import slr_apply, slr_fit

DATES = "2023-01-17", "2023-03-04", "2023-05-06"


@pytest.fixture(scope="module")
def scores():
    items = [
        {"item": f"p/{s}-{v}.png", "source": f"s{s}", "group": f"g{s // 2}", "date": DATES[v]}
        | {"load": 7.5 * v, "brand": "ab"[s // 16]}
        for s in range(32)
        for v in range(3)
    ]
    a, b = map(pd.DataFrame, zip(*itertools.combinations(items, 2), strict=True))
    noise = np.random.default_rng(0).normal(size=len(a))
    score = (noise + 2 * (a["source"] == b["source"])).round(4)
    return pd.concat([a.add_suffix("_a"), b.add_suffix("_b")], axis=1).assign(score=score)


@pytest.fixture(scope="module")
def saved_again(scores, tmp_path_factory):
    """Under a title as wide as the table, in capitals, from a German Windows."""
    rows = scores.rename(columns=lambda name: name.upper().replace("_", " "))
    text = rows.to_csv(sep=";", decimal=",", index=False).replace("/", "\\")
    path = tmp_path_factory.mktemp("scores") / "scores.csv"
    path.write_text(";".join(["Lab"] * rows.shape[1]) + f"\n{text}{';' * 12}\n", "utf-16")
    return path


def test_no_ratio_outside_the_background_whatever_the_header(scores, saved_again):
    model = slr_fit(scores, method="logistic", non_mates="brand")
    clean, found = slr_apply(model, scores), slr_apply(model, saved_again)
    assert clean["reason"].str.contains("time gap").any()
    assert clean["reason"].str.contains("differ in brand").any()
    np.testing.assert_array_equal(found["log10_lr"], clean["log10_lr"])
    assert found.shape == clean.shape


def test_effects_and_fusion_whatever_the_spelling(scores, saved_again):
    clean, found = (effects(t, by="load", permutations=9) for t in (scores, saved_again))
    assert_frame_equal(pd.DataFrame(found["tests"]), pd.DataFrame(clean["tests"]))
    clean, found = (fuse([scores, t], rule="sum") for t in (scores, saved_again))
    np.testing.assert_array_equal(found["score"], clean["score"])


def test_a_label_asked_for_in_capitals_keeps_its_role(scores, saved_again):
    found = tread.evaluate(saved_again, by="GROUP")
    assert found["auc"] == tread.evaluate(scores, by="group")["auc"]
    assert not found["left_out"]


def test_typed_columns_stay_typed_and_lone_ones_keep_their_name():
    rows = pd.DataFrame({"score": [1.0], "Gap Days": [2.0], "Part B": [3.0]})
    assert read_scores(rows).to_dict("list") == {"score": [1], "gap_days": [2], "Part B": [3]}


def test_a_second_manifest_takes_the_spelling_of_the_first(tmp_path):
    (tmp_path / "m.csv").write_text("Lab,Ames,May\nFILE,SOURCE,LOAD KG\na.csv,s,5\n")
    assert not is_item(tmp_path / "m.csv", {".csv"})
    table = read_items(tmp_path / "m.csv", "toolmark", known=["load_kg"]).table
    assert list(table) == ["file", "source", "load_kg"]


def test_a_profile_in_a_workbook_is_one_item(tmp_path):
    pd.DataFrame({"x_um": [0], "height_um": [1]}).to_excel(tmp_path / "p.xlsx")
    pd.DataFrame({"file": ["p.xlsx"]}).to_excel(tmp_path / "m.xlsx")
    assert is_item(tmp_path / "p.xlsx", {".csv"}) and not is_item(tmp_path / "m.xlsx", {".csv"})
