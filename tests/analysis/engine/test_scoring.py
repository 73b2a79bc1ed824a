import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.analysis.engine.toys import Study
from tread.analysis.engine import layout, tiles
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.scores import open_scores, read_scores
from tread.workflows.score import dry_run, score


@pytest.mark.parametrize("out", ["scores.csv", "scores.parquet", "scores.zarr"])
def test_every_form_holds_each_pair_once_with_its_matcher(study, toy, run, out):
    result = run(*study.command("--json", out=out))
    table = study.check(out)
    assert list(table)[:4] == ["item_a", "item_b", "source_a", "source_b"]
    assert table["group_a"][0] == "000"
    assert table.attrs["matcher"] == {"kind": "toy", "method": "gap", "version": 1, "model": None}
    assert table.attrs["provenance"] == json.loads(result.stdout)["provenance"]
    assert (toy.work["items"], toy.work["pairs"]) == (40, 780)
    assert "780/780 pairs, 00:00 left" in result.stderr


@pytest.mark.filterwarnings("error")
def test_plain_xarray_opens_the_upper_triangle_in_chunks_of_one_tile(study):
    study.score()
    table = xr.open_zarr(study.path("scores.zarr"))
    assert table["score"].dtype == np.float32
    assert table["score"].encoding["chunks"] == (16, 16)
    assert (table["score"].notnull().values == np.triu(np.ones((40, 40), bool), 1)).all()
    assert table["source_a"].dims == ("item_a",)
    gap = abs(study.values["001.txt"] - study.values["035.txt"])
    assert table["score"].sel(item_a="001.txt", item_b="035.txt") == np.float32(-gap)
    assert len(read_scores(table.isel(item_a=[30, 2], item_b=[1, 5, 35]))) == 3


def test_without_out_the_result_is_in_memory_and_nothing_stays(study):
    told = []
    options = {"cache": study.path("cache"), "progress": lambda *counts: told.append(counts)}
    table = score(study.manifest, kind="toy", workers=1, **options)
    assert len(read_scores(table)) == 780
    assert told == sorted(told)
    assert told[-1] == (780, 780)
    assert not locations.list_names(study.path("cache/tables"))


def test_against_scores_the_whole_rectangle_and_follows_changes_on_either_side(study, tmp_path):
    other = Study(tmp_path / "other")
    other.add(range(20), shift=0.5)
    for _ in range(2):
        study.score(against=other.manifest)
        table = read_scores(study.path("scores.zarr"))
        assert len(table) == len(study.rows) * len(other.rows)
        gaps = table["item_a"].map(study.values) - table["item_b"].map(other.values)
        assert (table["score"] == np.float32(-gaps.abs())).all()
        if len(other.rows) == 20:
            other.drop([0, 17])
            study.drop([3])
            study.add([5], shift=2)


def test_bad_items_are_listed_and_the_rest_is_done(study, run):
    study.add([3], "blank")
    study.add([20], "buggy")
    study.add([21], "mute")
    Path(study.path("030.txt")).unlink()
    Path(study.path("031.txt")).write_bytes(b"\xff")
    said = run(*study.command()).stderr
    assert "003.txt: The page is blank" in said
    assert "030.txt: There is no such file" in said
    reasons = study.check(failed=[3, 20, 21, 30, 31]).set_index(["item_a", "item_b"])["reason"]
    assert reasons["000.txt", "003.txt"] == "003.txt: The page is blank. Check the file."
    assert "ZeroDivisionError" in reasons["000.txt", "020.txt"]
    assert reasons["000.txt", "021.txt"] == "Nothing in common."
    study.add([3, 20, 21, 30, 31])
    assert study.score()["pairs"]["reused"] == 35 * 34 // 2
    study.check()


def test_copies_are_reported_and_get_no_score(study, run):
    Path(study.path("001.txt")).write_text(f"  {study.values['000.txt']!r}\n")
    assert "000.txt = 001.txt" in run(*study.command(out="scores.csv")).stderr
    table = read_scores(study.path("scores.csv"))
    assert list(table["status"]) == ["duplicate"] + ["ok"] * 779
    assert np.isnan(table["score"][0])


def test_only_new_and_changed_items_cost_work(study, toy):
    study.score()

    def cost():
        toy.work.update(items=0, pairs=0)
        study.score()
        study.check()
        return toy.work["items"], toy.work["pairs"]

    study.add([40, 41])
    assert cost() == (2, 40 + 41)
    study.add([7], shift=1)
    assert cost() == (1, 41)
    study.drop([0, 18, 41])
    study.rows["002.txt"]["source"] = "corrected"
    study.save()
    assert cost() == (0, 0)
    assert xr.open_zarr(study.path("scores.zarr")).sizes == {"item_a": 39, "item_b": 39}


def test_a_forgotten_option_does_not_delete_a_long_run(study, toy, monkeypatch):
    monkeypatch.setattr(layout, "PRECIOUS_SECONDS", 0)
    study.score(method="high")
    with pytest.raises(TreadError, match="--method high"):
        study.score()
    assert study.score(method="high")["pairs"]["reused"] == 780


def test_a_setting_a_method_a_version_or_a_model_outdates_scores(study, toy, monkeypatch):
    def scores(**options):
        reused = study.score(**options)["pairs"]["reused"]
        return reused, read_scores(study.path("scores.zarr"))["score"]

    plain = scores()[1]
    reused, high = scores(method="high")
    assert reused == 0
    assert (high == plain + 100).all()
    for shift in (5, 6):
        Path(study.path("model")).write_text(str(shift))
        assert (scores(model=study.path("model"))[1] == plain + shift).all()
    scores()
    monkeypatch.setattr(toy, "GAP", replace(toy.GAP, version=2))
    toy.work["items"] = 0
    assert (scores()[0], toy.work["items"]) == (0, 40)
    study.rows["009.txt"]["mirrored"] = "yes"
    study.values["009.txt"] *= -1
    study.save()
    assert scores()[0] == 780 - 39
    study.check()


def test_a_table_that_outgrows_its_tiles_keeps_its_scores(study, monkeypatch):
    monkeypatch.setattr(layout, "SORTED_FROM", 100)
    study.score()
    study.add(range(259, 39, -1))
    assert study.score()["pairs"]["reused"] == 780
    study.check()
    table = xr.open_zarr(study.path("scores.zarr"))
    assert table["score"].encoding["chunks"] == (64, 64)
    assert list(table["class_a"].values[40:]) == sorted(table["class_a"].values[40:])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(st.sets(st.integers(0, 15), min_size=2), min_size=2, max_size=3))
def test_any_history_of_manifests_ends_in_the_right_table(
    toy, tmp_path_factory, monkeypatch, steps
):
    monkeypatch.setattr(layout, "tile_size", lambda *_: 4)
    study, before = Study(tmp_path_factory.mktemp("history")), set()
    for numbers in steps:
        study.rows.clear()
        study.add(numbers)
        kept = len(numbers & before)
        assert study.score("scores.parquet")["pairs"]["reused"] == kept * (kept - 1) // 2
        study.check("scores.parquet")
        before = numbers


def test_first_scores_are_stored_before_most_items_are_opened(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "SLICE_SECONDS", 0)
    study, opened = Study(tmp_path, 300), []

    def interrupt(done, total):
        if done:
            opened.append(toy.work["items"])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        out, cache = study.path("scores.zarr"), study.path("cache")
        score(study.manifest, out=out, kind="toy", workers=1, cache=cache, progress=interrupt)
    assert opened == [32]
    with pytest.raises(TreadError, match="unfinished"):
        next(open_scores(out).chunks())
    assert set(study.check(whole=False)["status"]) == {"ok", "pending"}
    study.score()
    assert toy.work["pairs"] == 300 * 299 // 2
    study.check()


def test_scores_survive_a_disk_that_is_not_mounted(study, tmp_path):
    study.score()
    for name in study.rows:
        Path(study.path(name)).unlink()
    with pytest.raises(TreadError, match="left as they are"):
        study.score()
    study.add(range(40))
    assert study.score()["pairs"]["reused"] == 780


def test_any_covariate_is_carried_along_as_text(study):
    odd = {"item": "x", "../up": "=1+1", "Größe": "NA", "score": "7"}
    study.rows["000.txt"] |= odd
    study.save()
    for out in ("scores.zarr", "scores.csv"):
        study.score(out)
        first = study.check(out).iloc[0]
        assert list(first[["item_label_a", "../up_a", "Größe_a", "score_a"]]) == [*odd.values()]
        assert pd.isna(first["Größe_b"])
    assert not list(Path(study.folder).glob("up*"))
    study.add([0])
    study.score()
    assert not list(Path(study.path("scores.zarr")).glob("Gr*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "scores.xlsx"], "Use .zarr, .csv or .parquet"),
        (["--out", "manifest.csv"], "would be overwritten"),
        (["--out", "theirs.zarr"], "did not make what is here"),
        (["--method", "best"], "Choose from: gap, high"),
        (["--method", "high", "--model", "000.txt"], "takes no model"),
        (["--pairs", "some"], "no design and no file"),
        (["--pairs", "close:foot"], "needs the label 'foot'"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
    ],
)
def test_mistakes_are_named_before_any_work(study, toy, run, monkeypatch, options, message):
    monkeypatch.chdir(study.folder)
    locations.write_bytes("theirs.zarr/zarr.json", b"{}")
    assert message in run(*study.command(*options), status=2).stderr
    assert toy.work["items"] == 0


def test_a_run_in_which_every_item_fails_is_a_mistake(study, run):
    study.add(range(40), "blank")
    assert "No item could be used" in run(*study.command(), status=2).stderr


def test_a_dry_run_counts_and_measures_but_writes_nothing(study, toy, run):
    before = locations.list_files(study.folder)
    assert "780 (780 new)" in run(*study.command("--dry-run")).stdout
    assert locations.list_files(study.folder) == before
    study.score()
    study.add(range(40, 50))
    plan = dry_run(study.manifest, out=study.path("scores.zarr"), kind="toy", workers=4)
    assert (plan["pairs"], plan["new_items"]) == (1225, 10)
    assert plan["new_pairs"] == pytest.approx(1225 - 780, rel=0.02)
    assert plan["cache_bytes"] == pytest.approx(50 * 160_000, rel=0.02)
    assert plan["seconds"] == pytest.approx(plan["core_hours"] * 3600 / 4)


def test_a_small_job_and_one_pair_load_no_dask(study):
    code = f"""
import sys
from tread.cli import main
main({study.command("--workers", "1", out="scores.csv")}, standalone_mode=False)
main(["compare", *{[study.path("000.txt"), study.path("001.txt")]}, "--kind", "toy"], standalone_mode=False)
assert not {{"dask", "distributed", "xarray", "zarr"}} & sys.modules.keys()
"""  # noqa: E501
    subprocess.run([sys.executable, "-c", code], check=True)
