"""Keeping photos. Objects are written first and records last, so no record lacks its object."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from tread.formats.errors import TreadError
from tread.formats.provenance import sha256
from tread.study import kits
from tread.study.folder import Study, audit
from tread.study.objects import StorageError
from tread.study.tables import Kit, Photo, StoredObject, Volunteer, new_id

VOLUNTEERS = "volunteers"  # all of one volunteer's objects lie below volunteers/ID/


class WithdrawnError(TreadError):
    """The volunteer withdrew while their photo was on its way."""


def new_key(volunteer_id: str, name: str) -> str:
    """Never used twice, so no object is ever overwritten."""
    return f"{VOLUNTEERS}/{volunteer_id}/{new_id()}-{name}"


@contextmanager
def storing(
    study: Study, volunteer_id: str, objects: Mapping[str, bytes]
) -> Iterator[tuple[Session, list[str]]]:
    """Write `objects`, then open the transaction that records them.

    Keys that the block adds to the list are deleted once it has committed.
    """
    unwanted = list(objects)
    try:
        for key, data in objects.items():
            study.objects.put(key, data)
        with study.writing() as db:
            if db.get(Volunteer, volunteer_id) is None:
                raise WithdrawnError("This volunteer has withdrawn.")
            for key, data in objects.items():
                db.add(StoredObject(key=key, volunteer_id=volunteer_id, sha256=sha256(data)))
            later: list[str] = []
            yield db, later
            db.flush()
            unwanted = []  # a commit that seems to fail may have succeeded
        unwanted = later
    finally:
        with suppress(StorageError, OSError):  # `verify` finds what is left
            study.objects.delete(unwanted)


def receipt(db: Session, volunteer_id: str, upload_sha256: str) -> list[Photo]:
    query = select(Photo).filter_by(volunteer_id=volunteer_id, upload_sha256=upload_sha256)
    return list(db.scalars(query.order_by(Photo.page)))


def set_verdict(photo: Photo, problems: list[str]) -> None:
    photo.problems, photo.problem = problems, problems[0] if problems else None
    photo.status, photo.in_manifest = "refused" if problems else "accepted", False


def next_to_review(db: Session, after: Photo | None = None) -> Photo | None:
    queue = select(Photo).where(Photo.priority.is_not(None))
    queue = queue.order_by(Photo.priority, Photo.created_at).limit(1)
    if after and after.priority is not None:
        same = (Photo.priority == after.priority) & (Photo.created_at > after.created_at)
        if later := db.scalar(queue.where(same | (Photo.priority > after.priority))):
            return later
    return db.scalar(queue)


def review(
    study: Study,
    photo_id: str,
    who: str,
    *,
    reason: str | None = None,
    label: tuple[str, kits.Slot] | None = None,
) -> None:
    """Accept a photo, or refuse it for a `reason`. A `label` names its true kit and slot."""
    with study.reading() as db:
        volunteer_id = reviewable(db, photo_id).volunteer_id
    with storing(study, volunteer_id, {}) as (db, unwanted):
        photo = reviewable(db, photo_id)
        before = photo.kit
        if label:
            relabel(db, photo, *label)
            audit(db, who, "correct label", photo.id)
        if not reason:
            if not photo.kit:
                raise TreadError("This photo has no label. Go back and choose one.")
            if not (photo.print_key if photo.replicate else photo.photo_key):
                raise TreadError("This photo has no print. Go back and place its corners.")
            _make_room(db, photo)
        set_verdict(photo, [reason] if reason else [])
        photo.priority, photo.reviewed = None, True
        audit(db, who, "refuse" if reason else "accept", f"{photo.id} {reason or ''}".strip())
        for kit in {before, photo.kit}:
            unwanted += kits.tidy(db, kit, keep=photo) if kit else []


def reviewable(db: Session, photo_id: str) -> Photo:
    photo = db.get(Photo, photo_id)
    if not photo or not photo.keys:
        raise TreadError("This photo was replaced or withdrawn, or was never kept.")
    return photo


def relabel(db: Session, photo: Photo, kit_id: str, slot: kits.Slot) -> None:
    kit = db.get(Kit, kit_id)
    if not (kit and kit.shoes and kit.shoes.volunteer_id == photo.volunteer_id):
        raise TreadError("That kit is not this volunteer's. Choose one of their own.")
    if slot not in kits.slots(kit.procedure, kits.FEET):
        raise TreadError("The kit has no such sheet or view. Choose one from the list.")
    photo.kit = kit
    photo.foot, photo.subject, photo.replicate = slot
    kits.clear_suspicions(db, photo)


def _make_room(db: Session, photo: Photo) -> None:
    """A photo that a reviewer displaces returns to the queue. It may be half of a swap."""
    assert photo.kit
    others = [p for p in kits.accepted_photos(db, photo.kit)[photo.slot] if p is not photo]
    if len(others) >= kits.slots(photo.kit.procedure, kits.FEET)[kits.Slot(*photo.slot)]:
        set_verdict(others[0], ["displaced"])
        others[0].priority = kits.DOUBTFUL
