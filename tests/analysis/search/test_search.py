"""Index and search, on a kind whose items are two numbers, so that every rank is known."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tread.analysis.engine import matcher
from tread.analysis.kinds.contract import FirstPass, Kind, Learning, Method, Tile
from tread.analysis.search import index as stored
from tread.analysis.search import ranking
from tread.formats.errors import TreadError
from tread.workflows.index import index
from tread.workflows.search import search


def read(evidence):
    try:
        return np.array(evidence.data.split(), float)
    except ValueError as error:
        raise TreadError("It holds no numbers.") from error


def compare(a, b, wanted):
    gaps = [[np.linalg.norm(x["at"] - y["at"]) for y in b] for x in a]
    return Tile(-np.array(gaps, np.float32))


def scan(query):
    return lambda sketches: -np.abs(sketches[:, 0] - query["at"][0])


def source_means(items, sources):
    places = pd.DataFrame([item["at"] for item in items])
    return {"sketches": places.groupby(np.array(sources)).transform("mean").to_numpy()}


PLAIN = Method(1, lambda at: {"at": at}, compare, max_tile_items=3)
QUICK = replace(PLAIN, first_pass=FirstPass(lambda item: item["at"][:1], scan, 3, skim=scan))
MEANS = replace(PLAIN, first_pass=FirstPass(lambda item: item["at"], scan, 0))
METHODS = {
    "plain": PLAIN,
    "quick": QUICK,
    "learned": replace(PLAIN, learning=Learning(source_means, lambda arrays: MEANS)),
}


class Points(Kind):
    def method(self, name=None):
        return METHODS[name or "plain"]


KIND = Points("?", frozenset({".at"}), read, np.asarray, METHODS, None, "", None)


@pytest.fixture(autouse=True)
def points(monkeypatch):
    monkeypatch.setattr(matcher, "load_kind", lambda name: KIND)
    monkeypatch.setattr(stored, "PART_ITEMS", 4)
    monkeypatch.setattr(ranking, "SKIMMED_ITEMS", (5, 5))


def listed(folder, name, places, **columns):
    files = [f"{name}{n}.at" for n in range(len(places))]
    for file, place in zip(files, places, strict=True):
        (folder / file).write_text(place if isinstance(place, str) else f"{place} 0")
    pd.DataFrame({"file": files, **columns}).to_csv(folder / f"{name}.csv", index=False)
    return folder / f"{name}.csv"


@pytest.mark.parametrize("method", ["plain", "quick"])
def test_ranks_follow_the_exact_score(tmp_path, run, method):
    places = [*range(10), "4.1 9"]  # the last looks best to the first pass
    gallery = listed(tmp_path, "g", places, source=list("abcdefghijk"))
    queries = listed(tmp_path, "q", [4.1, "junk", 99], source=["e", "a", "z"])
    run("index", gallery, "--method", method, "--out", tmp_path / "i")
    run("search", tmp_path / "i", queries, "--out", tmp_path / "r.csv", "--top", 2)
    ranks = pd.read_csv(tmp_path / "r.csv")
    assert ranks["item"].fillna("").tolist() == ["g4.at", "g5.at", "", "g9.at", "g8.at"]
    assert ranks["score"][:2].tolist() == pytest.approx([-0.1, -0.9])
    assert ranks["reason"][2] == "It holds no numbers."
    assert ranks["gallery_mates"].tolist() == [1, 1, 1, 0, 0]
    assert set(ranks["gallery_size"]) == {11}
    result = json.loads(run("evaluate", tmp_path / "r.csv", "--json").stdout)
    assert result["rank1"]["value"] == 0.5


def test_an_update_touches_only_its_parts_and_erases_what_it_removes(tmp_path):
    out, secret = tmp_path / "i", 1234.5678
    gallery = listed(tmp_path, "g", [0, 1, 2, 3, 4, secret, 6, 7, 8])
    index(gallery, out=out, method="quick")
    untouched = stored.Index(out).items[".part"][0]
    assert index(gallery, out=out)["added"] == 0
    assert index(listed(tmp_path, "n", [20]), out=out, add=True)["items"] == 10
    assert index(out=out, remove=["g5.at"])["removed"] == 1
    assert stored.Index(out).items[".part"][0] == untouched
    everything = b"".join(path.read_bytes() for path in out.iterdir())
    assert np.float64(secret).tobytes() not in everything and b"g5.at" not in everything
    assert search(out, listed(tmp_path, "q", [2000]), top=2)["item"].tolist() == ["n0.at", "g8.at"]


@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=10), min_size=2, max_size=2))
def test_an_updated_index_equals_a_new_one(tmp_path_factory, galleries):
    folder = tmp_path_factory.mktemp("updates")
    for places in galleries:
        index(listed(folder, "g", places), out=folder / "i", method="quick")
    found = stored.Index(folder / "i")
    expected = [places[int(file[1:-3])] for file in found.items["file"]]
    assert len(expected) == len(places)
    assert [found.prepared(row)["at"][0] for row in range(len(places))] == expected
    assert np.concatenate(found.sketches)[:, 0].tolist() == expected


def test_a_failed_update_leaves_the_old_index(tmp_path, monkeypatch):
    index(listed(tmp_path, "g", [1, 2]), out=tmp_path / "i")
    with monkeypatch.context() as broken:
        broken.setattr(pd.DataFrame, "to_parquet", lambda *args, **options: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            index(listed(tmp_path, "n", [3]), out=tmp_path / "i", add=True)
    assert len(search(tmp_path / "i", tmp_path / "n0.at")) == 2


def test_learning_is_repeated_after_a_removal(tmp_path):
    gallery = listed(tmp_path, "g", [0, 10, 3], source=["a", "a", "b"])
    index(gallery, out=tmp_path / "i", method="learned")
    query = listed(tmp_path, "q", [5.5])
    assert search(tmp_path / "i", query)["source_item"][0] == "a"
    index(out=tmp_path / "i", remove=["g1.at"])
    assert search(tmp_path / "i", query)["source_item"][0] == "b"


@pytest.mark.parametrize("method", ["plain", "quick"])
def test_templates_are_pooled_on_both_sides(tmp_path, method):
    walks = ["u", "u", "v", "v", None, None, None]
    index(
        listed(tmp_path, "g", [0, 2, 8, 9, 30, 40, 50], walk=walks),
        out=tmp_path / "i",
        method=method,
    )
    queries = listed(tmp_path, "q", [4, 7, "junk"], walk=["w"] * 3)
    ranks = search(tmp_path / "i", queries, template="walk", top=2)
    assert ranks[["item", "walk_item", "score", "gallery_size"]].to_numpy().tolist() == [
        ["g2.at", "v", -3, 5],
        ["g1.at", "u", -4.5, 5],
    ]


def test_a_copy_is_listed_but_not_counted(tmp_path):
    gallery = listed(tmp_path, "g", [0, 1, 5], source=["a", "b", "a"])
    index(gallery, out=tmp_path / "i")
    ranks = search(tmp_path / "i", listed(tmp_path, "q", [0], source=["a"]))
    assert ranks["duplicate"].tolist() == [True, False, False]
    assert ranks.loc[0, ["gallery_size", "gallery_mates"]].tolist() == [2, 1]


def test_mistakes_name_their_cure(tmp_path, run):
    gallery, out = listed(tmp_path, "g", [0, 1]), tmp_path / "i"

    def refused(*arguments):
        return run(*arguments, status=2).output

    assert "not an index" in refused("search", tmp_path, gallery)
    assert "no item is usable" in refused("index", listed(tmp_path, "b", ["x", "y"]), "--out", out)
    run("index", gallery, "--out", out)
    assert "no item 'x'" in refused("index", "--remove", "x", "--out", out)
    assert "another method" in refused("index", gallery, "--add", "--method", "quick", "--out", out)
    assert "column 'walk'" in refused("search", out, gallery, "--template", "walk")
    (tmp_path / "other").mkdir()
    namesake = listed(tmp_path / "other", "g", [7])
    assert "another file by the name" in refused("index", namesake, "--add", "--out", out)
    next(out.glob("*.arrays")).write_bytes(b"cut short")
    assert "damaged" in refused("search", out, gallery)


def test_an_outdated_index_refuses_a_search_and_still_erases(tmp_path, monkeypatch):
    gallery = listed(tmp_path, "g", [0, 1])
    index(gallery, out=tmp_path / "i")
    monkeypatch.setitem(METHODS, "plain", replace(PLAIN, version=2))
    assert index(out=tmp_path / "i", remove=["g0.at"])["items"] == 1
    with pytest.raises(TreadError, match="out of date"):
        search(tmp_path / "i", gallery)
    index(gallery, out=tmp_path / "i")
    assert len(search(tmp_path / "i", gallery)) == 4


def test_an_index_outlives_a_version_that_prepares_items_alike(tmp_path, monkeypatch):
    gallery = listed(tmp_path, "g", [0, 1])
    index(gallery, out=tmp_path / "i")
    monkeypatch.setitem(METHODS, "plain", replace(PLAIN, version=2, indexes_since=1))
    ranks = search(tmp_path / "i", gallery)
    assert len(ranks) == 4 and ranks.attrs["matcher"]["version"] == 2
    assert index(listed(tmp_path, "h", [5]), add=True, out=tmp_path / "i")["items"] == 3


def test_an_index_of_version_1_opens(tmp_path):
    shutil.copytree(Path(__file__).parent / "index-v1", tmp_path / "i")
    ranks = search(tmp_path / "i", listed(tmp_path, "q", [2.2]))
    assert ranks["item"].tolist() == ["g1.at", "g2.at", "g0.at"]
