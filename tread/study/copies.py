"""Backup, restore, move and verify: the catalogue and the objects, always together."""

import json
import secrets
import tempfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout
from sqlalchemy import delete, insert, select

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.provenance import sha256
from tread.formats.version import __version__
from tread.study import is_study, withdrawal
from tread.study.catalogue import Catalogue
from tread.study.folder import FORMAT, OWNER, Study, read_places, write_settings
from tread.study.objects import Folder, Objects, open_objects
from tread.study.photos import VOLUNTEERS
from tread.study.tables import Base, StoredObject, Volunteer, Withdrawal, new_id, now
from tread.study.withdrawal import UNSHARED, WITHDRAWN, listed

RECORD = "backup.json"
THREADS = 8


def verify(study: Study) -> dict:
    """Read every object. What uploads and withdrawals change meanwhile is not held against it."""
    present = set(study.objects.keys(VOLUNTEERS))
    expected = _hashes(study.catalogue)

    def state(key: str) -> str:
        data = study.objects.get(key)
        return "missing" if data is None else "ok" if sha256(data) == expected[key] else "changed"

    with ThreadPoolExecutor(THREADS) as pool:
        states = dict(zip(expected, pool.map(state, expected), strict=True))
    still = _hashes(study.catalogue)
    return {
        "objects": len(expected),
        "missing": sorted(key for key in still if states.get(key) == "missing"),
        "changed": sorted(key for key in still if states.get(key) == "changed"),
        "orphaned": sorted(present.intersection(study.objects.keys(VOLUNTEERS)) - still.keys()),
    }


def back_up(study: Study, folder: Path) -> dict:
    """Write a backup, or bring an earlier one up to date, which also drops who has withdrawn."""
    study_id, store = study.settings()["id"], Folder(str(folder / "objects"))
    if folder.exists() and any(folder.iterdir()):
        ours = store.get(OWNER) == study_id.encode()
        if is_study(folder) or not ours:
            raise TreadError(f"{folder}: it holds other files. Name a new folder, or its backup.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store.put(OWNER, study_id.encode())
    with study.lock("backup", -1), tempfile.TemporaryDirectory(dir=folder) as scratch:
        lost: set[str] = set()
        while True:  # an object that a retake removes meanwhile is not in the next snapshot
            path = Path(scratch, new_id())
            snapshot = Catalogue(f"sqlite:///{path}")
            snapshot.migrate()
            _copy_rows(study.catalogue, snapshot)
            hashes = _hashes(snapshot)
            with snapshot.reading() as db:
                withdrawn = set(db.scalars(select(Withdrawal.volunteer_id)))
                unshared = set(db.scalars(select(Volunteer.id).filter_by(shares=False)))
            snapshot.close()
            lost, before = _copy_objects(study.objects, store, hashes), lost
            if lost <= before:
                break
        path.replace(folder / "catalogue.sqlite")
        result = {"objects": len(hashes) - len(lost), "lost": sorted(lost)}
        origin = [one.location for one in withdrawal.stores(study)]
        record = {"format": FORMAT, "tread_version": __version__, "at": f"{now():%FT%TZ}"}
        record |= {"id": study_id, "origin": origin, **result}
        top = Folder(str(folder))
        top.put(RECORD, json.dumps(record, indent=2).encode())
        store.delete(set(store.keys(VOLUNTEERS)) - hashes.keys())
        for name, volunteers in ((WITHDRAWN, withdrawn), (UNSHARED, unshared)):
            for volunteer_id in volunteers - listed(top, name):
                top.put(f"{name}/{volunteer_id}", b"")
        top.delete(f"{UNSHARED}/{one}" for one in listed(top, UNSHARED) - unshared)
    return result


def restore(backup: Path, study: Study, lists: Collection[str], lists_lost: bool) -> dict:
    """Fill the empty `study` from a backup, without anyone whom a surviving list names."""
    if not (backup / RECORD).is_file():
        raise TreadError(f"{backup}: there is no finished backup here. Check the folder.")
    record = json.loads((backup / RECORD).read_bytes())
    if record["format"] != FORMAT:
        raise TreadError(f"{backup}: a newer release wrote this backup. Upgrade tread.")
    if (study.folder / RECORD).exists() or (is_study(study.folder) and not _emptied(study)):
        raise TreadError(f"{study.folder}: a study or a backup is here already. Name a new folder.")
    for place in lists:
        found = any(locations.is_folder(locations.join(place, n)) for n in (WITHDRAWN, UNSHARED))
        if not (found or locations.exists(locations.join(place, RECORD))):
            raise TreadError(f"{place}: it has no {WITHDRAWN} folder. Name the folder above that.")
    withdrawn, unshared, searched = set[str](), set[str](), []
    for place in dict.fromkeys(
        [*lists, *record["origin"], study.objects.location, str(study.folder)]
    ):
        try:
            store = open_objects(place)
            gone, private = listed(store, WITHDRAWN), listed(store, UNSHARED)
        except TreadError:
            if place in lists:
                raise
            continue
        withdrawn, unshared = withdrawn | gone, unshared | private
        ours = place in record["origin"] and (is_study(place) or store.get(OWNER))
        searched += [place] if gone or ours or place in lists else []
    if not (searched or lists_lost):
        raise TreadError(
            f"{backup}: no list of withdrawals was found, so whoever withdrew after "
            f"{record['at']} would be in the study again. Name a place that has one with "
            "--withdrawals, or give --withdrawals-lost and withdraw them again yourself."
        )
    _prepare_empty(study, record["id"])  # only now, or a new store would pass for the old one

    with tempfile.TemporaryDirectory(dir=study.folder) as scratch, Study(scratch) as staged:
        Path(scratch, "catalogue.sqlite").write_bytes((backup / "catalogue.sqlite").read_bytes())
        staged.catalogue.migrate()
        with staged.writing() as db:
            since = withdrawn - set(db.scalars(select(Withdrawal.volunteer_id)))
            write_settings(db, secret=secrets.token_hex(32))
        for volunteer_id in since:
            withdrawal.erase_records(staged, volunteer_id, "restore")
        for volunteer_id in unshared:
            withdrawal.set_sharing(staged, volunteer_id, False)
        hashes = _hashes(staged.catalogue)
        lost = _copy_objects(Folder(str(backup / "objects")), study.objects, hashes)
        _copy_rows(staged.catalogue, study.catalogue)
    _write_lists(study, unshared)
    study.save_pointer()
    return {
        "objects": len(hashes) - len(lost),
        "lost": sorted(lost),
        "withdrawn_since": len(since),
        "lists_read": searched,
    }


def move(old: Study, new: Study) -> dict:
    """Copy, check, switch, and only then delete the old copy, which no withdrawal would reach."""
    moves_rows = old.catalogue.name != new.catalogue.name
    moves_objects = old.objects.location != new.objects.location
    if not (moves_rows or moves_objects):
        raise TreadError(f"{old.folder}: the study is there already. Name a new place.")
    with stopped(old):
        _prepare_empty(new, old.settings()["id"], rows=moves_rows)
        hashes = _hashes(old.catalogue)
        if moves_objects:
            _copy_objects(old.objects, new.objects, hashes)
            if lost := _copy_objects(old.objects, new.objects, hashes):  # this pass reads back
                raise TreadError(
                    f"{old.folder}: {len(lost)} objects are missing or changed, so the study "
                    "stays where it is. See `tread study verify`."
                )
        if moves_rows:
            _copy_rows(old.catalogue, new.catalogue)
        _write_lists(new, listed(old.objects, UNSHARED))
        new.save_pointer()
        if moves_objects:
            old.objects.erase(VOLUNTEERS)
        if moves_rows:
            with old.writing() as db:
                for table in reversed(Base.metadata.sorted_tables):
                    db.execute(delete(table))
            old.catalogue.close()
            for name in old.folder.glob("catalogue.sqlite*") if old.catalogue.is_sqlite else ():
                name.unlink()
    return {"objects": len(hashes)}


@contextmanager
def stopped(study: Study) -> Iterator[None]:
    try:
        with study.lock("serve"), study.lock("job"):
            yield
    except Timeout as error:
        raise TreadError(f"{study.folder}: its server or an analysis runs. Stop it.") from error


def _emptied(study: Study) -> bool:
    """Whether the folder's study was kept in these very places, and has lost its catalogue."""
    if read_places(study.folder) != study.places:
        return False
    if study.catalogue.schema() is not None and study.settings():
        return False
    with stopped(study):
        return True


def _prepare_empty(study: Study, study_id: str, rows: bool = True) -> None:
    study.prepare()
    if rows and study.settings():
        raise TreadError(f"{study.catalogue.name}: it holds a study already. Name an empty one.")
    study.own_objects(study_id)


def _write_lists(study: Study, unshared: Collection[str]) -> None:
    with study.reading() as db:
        withdrawn = list(db.scalars(select(Withdrawal.volunteer_id)))
    for volunteer_id in withdrawn:
        withdrawal.erase_objects(study, volunteer_id)
    for volunteer_id in unshared:
        withdrawal.set_sharing(study, volunteer_id, False)


def _hashes(catalogue: Catalogue) -> dict[str, str]:
    with catalogue.reading() as db:
        query = select(StoredObject.key, StoredObject.sha256).where(~StoredObject.dropped)
        return dict(db.execute(query).all())


def _copy_rows(source: Catalogue, target: Catalogue) -> None:
    with source.reading() as old, target.writing() as new:
        for table in Base.metadata.sorted_tables:
            rows = old.execute(select(table).execution_options(yield_per=2000)).mappings()
            for block in rows.partitions():
                new.execute(insert(table), [dict(row) for row in block])


def _copy_objects(source: Objects, target: Objects, hashes: Mapping[str, str]) -> set[str]:
    """Returns the keys of which neither store has a sound copy."""

    def sound(store: Objects, key: str) -> bytes | None:
        data = store.get(key)
        return data if data is not None and sha256(data) == hashes[key] else None

    def copied(key: str) -> bool:
        if sound(target, key) is not None:
            return True
        if (data := sound(source, key)) is not None:
            target.put(key, data)
        return data is not None

    with ThreadPoolExecutor(THREADS) as pool:
        return {key for key, done in zip(hashes, pool.map(copied, hashes), strict=True) if not done}
