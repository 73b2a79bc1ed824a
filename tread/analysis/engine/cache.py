"""Prepared items, kept by content and method version in a folder or on S3.

An entry is one file: a JSON index, then the arrays, each with a checksum. Opening it reads the
tiny arrays and the first few; the rest are read only if a comparison asks for them. An entry that
is missing or corrupt is made again from the item, so a cache can be deleted at any time.
"""

import functools
import json
import logging
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from tread.analysis.engine.matcher import Matcher, explain, read_evidence
from tread.analysis.kinds.contract import Evidence, Prepared
from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location, MissingError, StorageError
from tread.formats.manifest import Item
from tread.formats.provenance import sha256

log = logging.getLogger(__name__)

VERSION = 1
HEAD_BYTES, TINY_BYTES = 1 << 18, 1 << 12


class Entry(NamedTuple):
    """What became of an item: a `key` in the cache, or a `problem`."""

    item: Item
    sha256: str = ""  # of the file's bytes
    key: str = ""
    content: str = ""  # equal for copies, whatever their file format
    problem: str = ""
    seconds: float = 0  # of CPU, when it was first prepared


class DamagedError(Exception):
    pass


def cache_location(location: Location | None = None) -> str:
    location = location or os.environ.get("TREAD_CACHE") or platformdirs.user_cache_dir("tread")
    return locations.absolute(location)


def forget(sha256s: Iterable[str], *, cache: Location | None = None) -> None:
    """Delete what any method has prepared from the files with these hashes."""
    for digest in sha256s:
        if re.fullmatch("[0-9a-f]{64}", digest):
            locations.delete_folder(locations.join(cache_location(cache), "items", digest))


class Cache:
    """It travels to workers as its location and the matcher's names."""

    def __init__(self, matcher: Matcher, location: Location | None = None) -> None:
        self.matcher, self.location = matcher, cache_location(location)
        self.names = tuple(matcher.record[key] for key in ("kind", "method", "version", "model"))

    def create(self) -> None:
        """Prepared prints are as personal as the prints, so a new cache is its owner's alone."""
        if not locations.is_remote(self.location):
            try:
                Path(self.location).mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise TreadError(
                    f"{self.location}: the cache cannot be made ({error.strerror}). Set "
                    "TREAD_CACHE to a folder that you can write to."
                ) from error
        if self.matcher.model is not None:
            model = locations.join(self.location, "models", self.names[3])
            locations.write_bytes(model, self.matcher.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arriving, (self.location, self.names)

    def prepare(self, item: Item) -> Entry:
        digest = ""
        try:
            evidence = read_evidence(item)
            digest, key = self._key(evidence)
            try:
                index = _Stored(self, Entry(item, digest, key)).index
                return Entry(item, digest, key, index["content"], "", index["seconds"])
            except (DamagedError, MissingError):
                index, arrays = self._compute(evidence)
        except StorageError:
            raise
        except Exception as error:
            log.debug("%s", item.file, exc_info=True)
            return Entry(item, digest, problem=explain(error, item))
        self._store(key, index, arrays)
        return Entry(item, digest, key, index["content"], "", index["seconds"])

    def load(self, entry: Entry) -> Prepared:
        try:
            return _Stored(self, entry, remember=locations.is_remote(self.location))
        except (DamagedError, MissingError):
            return self.repair(entry)

    def load_all(self, entries: Sequence[Entry]) -> list[Prepared]:
        if not locations.is_remote(self.location):
            return [self.load(entry) for entry in entries]
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self.load, entries))

    def repair(self, entry: Entry) -> Prepared:
        _remembered_head.cache_clear()
        try:
            evidence = read_evidence(entry.item)
            if self._key(evidence)[1] != entry.key:
                raise TreadError("It has changed since it was prepared.")
            index, arrays = self._compute(evidence)
            self._store(entry.key, index, arrays)
        except TreadError as error:
            raise StorageError(
                f"{entry.item.file}: its cache entry is lost and cannot be made again. "
                f"{explain(error, entry.item)}"
            ) from error
        return arrays

    def path(self, key: str) -> str:
        return f"{self.location}/items/{key}"

    def _key(self, evidence: Evidence) -> tuple[str, str]:
        digest, ppi = sha256(evidence.data), evidence.ppi and float(evidence.ppi)
        settings = ppi, evidence.mirrored, None if evidence.mask is None else sha256(evidence.mask)
        kind, method, *rest = self.names
        names = kind, self.matcher.method.prepared_as or method, *rest
        variant = sha256(json.dumps([VERSION, names, settings]).encode())
        return digest, f"{digest}/{variant[:32]}"

    def _compute(self, evidence: Evidence) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        started = time.process_time()
        read = self.matcher.kind.read(evidence)
        content, prepared = self.matcher.content(read), self.matcher.method.prepare(read)
        arrays = {name: np.asarray(array, order="C") for name, array in prepared.items()}
        return {"content": content, "seconds": time.process_time() - started}, arrays

    def _store(self, key: str, index: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        places, parts, start = {}, [], 0
        for name in sorted(arrays, key=lambda name: arrays[name].nbytes > TINY_BYTES):
            array, data = arrays[name], arrays[name].tobytes()
            dtype = np.lib.format.dtype_to_descr(array.dtype)
            places[name] = dtype, array.shape, start, len(data), zlib.crc32(data)
            parts.append(data)
            start += len(data)
        text = json.dumps(index | {"arrays": {name: places[name] for name in arrays}}).encode()
        lead = np.array([len(text), zlib.crc32(text)], "<u4").tobytes()
        locations.write_bytes(self.path(key), b"".join([lead, text, *parts]))


def _head(path: str) -> bytes:
    return locations.read_range(path, 0, HEAD_BYTES)


# Successive tiles share their columns' items, which then come from S3 only once.
_remembered_head = functools.lru_cache(maxsize=400)(_head)


class _Stored(Mapping[str, np.ndarray]):
    def __init__(self, cache: Cache, entry: Entry, *, remember: bool = False) -> None:
        self._cache, self._entry, self._path = cache, entry, cache.path(entry.key)
        self._head = (_remembered_head if remember else _head)(self._path)
        length, checksum = (int.from_bytes(self._head[i : i + 4], "little") for i in (0, 4))
        if not 0 < length < 1 << 26:
            raise DamagedError
        self.index = json.loads(bytes(self._bytes(8, length, checksum)))
        self._start, self._arrays = 8 + length, dict[str, np.ndarray]()

    def _bytes(self, start: int, length: int, checksum: int) -> bytes | memoryview:
        data: bytes | memoryview = memoryview(self._head)[start : start + length]
        if len(data) < length:
            data = locations.read_range(self._path, start, length)
        if len(data) < length or zlib.crc32(data) != checksum:
            raise DamagedError
        return data

    def _decode(self, name: str) -> np.ndarray:
        dtype, shape, start, length, checksum = self.index["arrays"][name]
        data = self._bytes(self._start + start, length, checksum)
        array = np.frombuffer(data, np.lib.format.descr_to_dtype(dtype))
        return array.reshape(shape).copy()  # aligned and writable, as Numba wants it

    def __getitem__(self, name: str) -> np.ndarray:
        if (array := self._arrays.get(name)) is not None:
            return array
        end = self._start + sum(self.index["arrays"][name][2:4])
        try:
            if end > len(self._head) and locations.is_remote(self._path):
                self._head = locations.read_bytes(self._path)  # one request, not one an array
                self._arrays, self._head = {each: self._decode(each) for each in self}, b""
            else:
                self._arrays[name] = self._decode(name)
        except (DamagedError, MissingError):
            self._arrays.update(self._cache.repair(self._entry))
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.index["arrays"])

    def __len__(self) -> int:
        return len(self.index["arrays"])


class _Arrived(Cache):
    """A cache on a worker. It loads the method in a task, and never on the scheduler."""

    def __init__(self, location: str, names: tuple[Any, ...]) -> None:
        self.location, self.names = location, names

    @functools.cached_property
    def matcher(self) -> Matcher:  # type: ignore[override]
        kind, method, version, model = self.names
        try:
            data = model and locations.read_bytes(locations.join(self.location, "models", model))
            matcher = Matcher.of(kind, method, data)
        except (TreadError, ImportError) as error:
            raise StorageError(f"A worker cannot load the method {method}: {error}") from error
        if (matcher.method.version, matcher.record["model"]) != (version, model):
            raise StorageError(
                f"A worker has another version of the method {method}. Install one release of "
                "tread on the client and on all workers."
            )
        return matcher


@functools.lru_cache(maxsize=4)
def _arriving(location: str, names: tuple[Any, ...]) -> Cache:
    return _Arrived(location, names)
