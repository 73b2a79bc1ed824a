"""A study is known by a folder, whose `study.json` says where its catalogue and objects are."""

import json
import secrets
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from sqlalchemy import select
from sqlalchemy.orm import Session

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.study import POINTER, is_study
from tread.study.catalogue import Catalogue
from tread.study.objects import open_objects
from tread.study.tables import AuditEntry, Setting, new_id

FORMAT = 1
OWNER = "study-id"  # the object that names the study, so that two never share one store


class Study:
    """`database` and `objects` default to SQLite and a folder, both inside `folder`."""

    def __init__(
        self, folder: Location, database: str | None = None, objects: str | None = None
    ) -> None:
        if locations.is_remote(folder):
            raise TreadError(f"{folder}: name a local folder, and give S3 as its --objects.")
        self.folder = Path(folder).resolve()
        self.places = {"database": database, "objects": objects and locations.absolute(objects)}
        self.catalogue = Catalogue(database or f"sqlite:///{self.folder / 'catalogue.sqlite'}")
        self.objects = open_objects(self.places["objects"] or str(self.folder / "objects"))
        self.reading, self.writing = self.catalogue.reading, self.catalogue.writing

    @classmethod
    def open(cls, folder: Location) -> Self:
        if not is_study(folder):
            raise TreadError(
                f"{folder}: there is no study here. Name its folder, or start one with "
                "`tread study init`."
            )
        study = cls(folder, **read_places(folder))
        if study.catalogue.schema() is None:
            raise TreadError(f"{study.catalogue.name}: the catalogue is gone. Restore a backup.")
        study.catalogue.migrate()
        return study

    @classmethod
    def create(
        cls, folder: Location, database: str | None = None, objects: str | None = None
    ) -> Self:
        """Start a study, or open the one that is already in these very places."""
        study = cls(folder, database, objects)
        if is_study(folder):
            found = cls.open(folder)
            if any(new not in (None, found.places[name]) for name, new in study.places.items()):
                raise TreadError(
                    f"{folder}: this study keeps its data elsewhere. Leave out the database and "
                    "the objects, or move it with `tread study move`."
                )
            return found
        if Path(folder, "backup.json").exists():
            raise TreadError(f"{folder}: this is a backup. Use `tread study restore`.")
        study.prepare()
        with study.writing() as db:
            if db.get(Setting, "id") is None:
                write_settings(db, id=new_id(), secret=secrets.token_hex(32))
            study.own_objects(read_settings(db)["id"])
        study.save_pointer()
        return study

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.catalogue.is_sqlite and not self.places["database"]:
            (self.folder / "catalogue.sqlite").touch(mode=0o600)
        self.catalogue.migrate()
        self.objects.prepare()

    def own_objects(self, study_id: str) -> None:
        if self.objects.get(OWNER) not in (None, study_id.encode()):
            raise TreadError(
                f"{self.objects.location}: another study lives here. Name a new place."
            )
        self.objects.put(OWNER, study_id.encode())

    def save_pointer(self) -> None:
        with locations.writing(self.folder / POINTER) as draft:
            draft.touch(mode=0o600)  # the database's URL may hold a password
            draft.write_text(json.dumps({"format": FORMAT, **self.places}, indent=2))

    def settings(self) -> dict[str, Any]:
        with self.reading() as db:
            return read_settings(db)

    def lock(self, name: str, timeout_s: float = 0) -> FileLock:
        """Held by one process at a time, and freed however that process ends."""
        return FileLock(self.folder / f".{name}.lock", timeout=timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.catalogue.close()


def read_places(folder: Location) -> dict[str, str | None]:
    try:
        pointer = json.loads(Path(folder, POINTER).read_bytes())
        version, places = pointer["format"], {n: pointer[n] for n in ("database", "objects")}
    except (ValueError, KeyError, TypeError) as error:
        raise TreadError(f"{Path(folder, POINTER)}: it is damaged. Restore it.") from error
    if version != FORMAT:
        raise TreadError(f"{folder}: a newer release wrote this study. Upgrade tread.")
    return places


def read_settings(db: Session) -> dict[str, Any]:
    return {row.name: row.value for row in db.scalars(select(Setting))}


def write_settings(db: Session, **values: Any) -> None:
    for name, value in values.items():
        db.merge(Setting(name=name, value=value))


def audit(db: Session, who: str, action: str, detail: str = "") -> None:
    """`detail` names records by id, since it outlives a withdrawal."""
    db.add(AuditEntry(who=who, action=action, detail=detail))
