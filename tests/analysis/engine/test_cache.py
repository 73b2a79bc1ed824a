import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tread.analysis.engine.cache import HEAD_BYTES, Cache
from tread.analysis.engine.matcher import Matcher, read_evidence
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.manifest import Item

ARRAYS = {
    "scalar": np.float32(1.5),
    "empty": np.zeros((0, 3), np.int16),
    "turned": np.arange(12).reshape(3, 4).T,
    "flags": np.array([True, False]),
    "text": np.array(["left"]),
    "large": np.arange(HEAD_BYTES, dtype=np.uint16),
}


@pytest.fixture
def stored(study):
    matcher = Matcher.of("toy")
    matcher = replace(matcher, method=replace(matcher.method, prepare=lambda _: ARRAYS))
    cache = Cache(matcher, study.path("cache"))
    return cache, cache.prepare(Item("000.txt", study.path("000.txt")))


def assert_whole(prepared):
    assert list(prepared) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(prepared[name], array, strict=True)


def test_a_large_array_is_read_only_when_asked_for(stored, monkeypatch):
    cache, entry = stored
    prepared, read, reads = cache.load(entry), locations.read_range, []
    monkeypatch.setattr(locations, "read_range", lambda *where: reads.append(where) or read(*where))
    assert prepared["turned"][1, 2] == 9
    assert not reads
    assert_whole(prepared)
    assert len(reads) == 1


def test_a_half_written_or_corrupt_entry_is_made_again(stored):
    cache, entry = stored
    path, rng = Path(cache.path(entry.key)), np.random.default_rng(0)
    whole = path.read_bytes()
    for place in [*range(10), *rng.integers(600, size=25), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            assert_whole(cache.load(entry))
            assert path.read_bytes() != damaged


def test_a_lost_entry_is_never_made_from_other_content(stored, study):
    cache, entry = stored
    Path(cache.path(entry.key)).unlink()
    study.add([0], shift=1)
    with pytest.raises(locations.StorageError, match="has changed"):
        cache.load(entry)


def test_the_key_is_the_content_and_not_the_name(study, toy):
    cache = Cache(Matcher.of("toy"), study.path("cache"))
    Path(study.path("copy")).write_bytes(Path(study.path("000.txt")).read_bytes())
    item = Item("000.txt", study.path("000.txt"), 300)
    assert cache.prepare(item).key == cache.prepare(Item("copy", study.path("copy"), 300.0)).key
    assert toy.work["items"] == 1
    changes = [{}, {"ppi": 301}, {"mirrored": True}, {"mask_location": study.path("001.txt")}]
    assert len({cache.prepare(replace(item, **change)).key for change in changes}) == 4


def test_a_folder_is_one_item(tmp_path):
    for name in ("b.png", "a.png", ".DS_Store"):
        (tmp_path / name).write_text(name)
    archive = zipfile.ZipFile(io.BytesIO(read_evidence(Item("walk", str(tmp_path))).data))
    assert archive.namelist() == ["a.png", "b.png"]
    assert archive.read("b.png") == b"b.png"


def test_a_cache_that_cannot_be_made_names_the_cure(study, toy, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TreadError, match="TREAD_CACHE"):
        study.score(cache=tmp_path / "file" / "cache")
