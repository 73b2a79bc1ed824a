"""Erasing a volunteer from the study itself, and the lists that outlast its catalogue."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tread.formats.errors import TreadError
from tread.study.folder import Study, audit
from tread.study.objects import Folder, Objects, StorageError
from tread.study.photos import VOLUNTEERS
from tread.study.tables import Kit, Member, Output, StoredObject, Volunteer, Withdrawal

# Each list is a folder of empty files named by volunteers' ids, kept both in the study's folder
# and among its objects. A restore reads whichever survives.
WITHDRAWN, UNSHARED = "withdrawals", "unshared"


def stores(study: Study) -> list[Objects]:
    return [Folder(str(study.folder)), study.objects]


def listed(store: Objects, name: str) -> set[str]:
    return {Path(key).name for key in store.keys(name) if Path(key).name.isalnum()}


def find_volunteer(db: Session, name: str) -> str:
    """The id of the volunteer with this id, or with this kit."""
    if db.get(Volunteer, name) or db.get(Withdrawal, name):
        return name
    code = name.replace(" ", "").strip().upper().partition("-")[0]
    kit = db.get(Kit, code.translate(str.maketrans("OIL", "011")))  # as a volunteer may type it
    if not (kit and kit.shoes):
        raise TreadError(f"No volunteer has the id or the kit {name!r}. Check the code.")
    return kit.shoes.volunteer_id


def erase_records(study: Study, volunteer_id: str, who: str) -> None:
    """From here on the withdrawal cannot be lost, and what remains of it can be retried."""
    with study.writing() as db:
        if db.get(Withdrawal, volunteer_id):
            return
        found = select(StoredObject.key, StoredObject.sha256).filter_by(volunteer_id=volunteer_id)
        db.add(Withdrawal(volunteer_id=volunteer_id, hashes=dict(db.execute(found).all())))
        db.execute(delete(Volunteer).filter_by(id=volunteer_id))
        audit(db, who, "withdraw", volunteer_id)
    study.catalogue.scrub()


def erase_objects(study: Study, volunteer_id: str) -> None:
    for store in stores(study):
        store.put(f"{WITHDRAWN}/{volunteer_id}", b"")
    study.objects.erase(f"{VOLUNTEERS}/{volunteer_id}")


def set_sharing(study: Study, volunteer_id: str, shares: bool) -> None:
    """Reports that may show their prints are purged when a volunteer stops sharing."""
    with study.writing() as db:
        shared = db.scalar(select(Volunteer.shares).filter_by(id=volunteer_id))
        db.execute(update(Volunteer).filter_by(id=volunteer_id).values(shares=shares))
        if shared and not shares:  # reports made since an earlier "no" do not show them
            reports = Member.output_id.in_(select(Output.id).filter_by(kind="report"))
            held = update(Member).filter_by(volunteer_id=volunteer_id).where(reports)
            db.execute(held.values(unshared=True))
    key = f"{UNSHARED}/{volunteer_id}"
    for store in stores(study):
        with suppress(StorageError):
            store.delete([key]) if shares else store.put(key, b"")
