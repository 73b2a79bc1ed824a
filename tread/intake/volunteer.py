"""The volunteer's pages. There is no account: the token in the address is the key."""

from contextlib import suppress
from typing import Any

from flask import Blueprint, abort, g, render_template, request
from flask_babel import gettext as _
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tread.formats.errors import TreadError
from tread.intake import forms, pictures, printing, uploads
from tread.intake.observe import PHOTOS
from tread.intake.sheet.codes import SheetCode, new_kit_id
from tread.intake.sheet.layout import paper_fits
from tread.intake.web import (
    MAX_FILE_BYTES,
    go,
    limiter,
    study,
    upload_turn,
    wake_janitor,
    wants_json,
)
from tread.study import kits, people, withdrawal
from tread.study.folder import read_settings
from tread.study.objects import StorageError
from tread.study.tables import Consent, Kit, Photo, Shoes

pages = Blueprint("volunteer", __name__)
own = Blueprint("own", __name__, url_prefix="/v/<token>")

MAX_PAIRS, MAX_KITS = 20, 100


def per_volunteer(rate: str) -> Any:
    """Counted by link and not by address, which a whole school may share."""
    return limiter.limit(rate, key_func=lambda: g.token, methods=["POST"])


@pages.get("/")
def landing() -> str:
    with study.reading() as db:
        settings, consent = read_settings(db), people.current_consent(db)
    is_open = consent and not settings.get("closed")
    procedure = printing.procedure_in(settings)
    return render_template("volunteer/landing.html", is_open=is_open, procedure=procedure)


@pages.route("/join", methods=["GET", "POST"])
@limiter.limit("1000/hour", methods=["POST"])
def join() -> Any:
    with study.reading() as db:
        consent = people.current_consent(db)
        if not consent or read_settings(db).get("closed"):
            return go(".landing")
    form = forms.ConsentForm()
    form.of_age.label.text = _("I am %(age)d or older.", age=consent.minimum_age)
    valid = form.validate_on_submit()
    if form.is_submitted() and form.version.data != str(consent.version):
        form.agrees.errors = [_("The text has changed. Please read it again.")]
        form.agrees.data = False
    elif valid:
        with study.writing() as db:
            token = people.enrol(db, consent.version, shares=form.shares.data == "yes")[1]
        return go(".own.shoes", token=token)
    form.version.data = str(consent.version)
    return render_template("volunteer/consent.html", form=form, consent=consent)


@own.url_value_preprocessor
def take_token(endpoint: str | None, values: Any) -> None:
    g.token = values.pop("token")


@own.url_defaults
def give_token(endpoint: str, values: dict) -> None:
    values.setdefault("token", g.get("token"))


@own.before_request
def find_volunteer() -> None:
    with study.reading() as db:
        g.volunteer = people.volunteer_of(db, g.token) or abort(404)


def _own(db: Session, table: Any, row_id: str) -> Any:
    row = db.get(table, row_id)
    return row if row and row.volunteer_id == g.volunteer.id else abort(404)


def _pairs(db: Session) -> list[Shoes]:
    query = select(Shoes).filter_by(volunteer_id=g.volunteer.id).order_by(Shoes.created_at)
    return list(db.scalars(query))


@own.get("/")
def home() -> Any:
    with study.reading() as db:
        pairs, cards = _pairs(db), []
        for kit in reversed(uploads.own_kits(db, g.volunteer.id).values()):
            refused = select(Photo).filter_by(kit_id=kit.id, status="refused")
            cards.append(
                {
                    "kit": kit,
                    "slots": kits.slots(kit.procedure, kit.feet),
                    "filled": kits.accepted_photos(db, kit),
                    "refused": {p.slot: p for p in db.scalars(refused.order_by(Photo.created_at))},
                    "overlay": len(_prints(db, kit.shoes_id)) > 1,
                }
            )
    if not cards:
        return go(".kit", shoes_id=pairs[-1].id) if pairs else go(".shoes")
    return render_template("volunteer/home.html", pairs=pairs, cards=cards)


@own.route("/shoes", methods=["GET", "POST"])
@per_volunteer("60/hour")
def shoes() -> Any:
    form = forms.ShoesForm()
    if not form.validate_on_submit():
        return render_template("volunteer/shoes.html", form=form)
    with study.writing() as db:
        pairs = _pairs(db)
        # Going back to correct the form must not make one shoe two sources.
        if pairs and not db.scalar(select(Kit).filter_by(shoes_id=pairs[-1].id)):
            pair = pairs[-1]
        elif len(pairs) >= MAX_PAIRS:
            raise TreadError(_("You have added as many shoes as we can take. Thank you!"))
        else:
            pair = Shoes(volunteer_id=g.volunteer.id)
        db.add(form.describe(pair))
    return go(".kit", shoes_id=pair.id)


@own.route("/shoes/<shoes_id>/kit", methods=["GET", "POST"])
@per_volunteer("30/hour")
def kit(shoes_id: str) -> Any:
    with study.reading() as db:
        pair, procedure = _own(db, Shoes, shoes_id), printing.procedure_in(read_settings(db))
    claiming = "code" in request.form
    form = forms.KitForm(formdata=None) if claiming else forms.KitForm()
    claim = forms.ClaimForm() if claiming else forms.ClaimForm(formdata=None)
    fitting = [paper for paper in forms.PAPERS if paper_fits(paper, pair.length_mm)]
    form.paper.choices = forms.offered({one: forms.PAPERS[one] for one in fitting or ["legal"]})
    if (claim if claiming else form).validate_on_submit():
        with study.writing() as db:
            if len(uploads.own_kits(db, g.volunteer.id)) >= MAX_KITS:
                raise TreadError(_("You have as many kits as we can take. Thank you!"))
            if claiming:
                chosen = _printed_kit(db, claim.code)
            else:
                wanted = {"paper": form.paper.data, "both_shoes": form.both_shoes.data}
                chosen = kits.add_kit(db, new_kit_id(), procedure.model_dump(), **wanted)
            if chosen:
                kits.claim(db, chosen, pair)
                return go(".home")
    return render_template(
        "volunteer/kit.html", form=form, claim=claim, procedure=procedure, fitting=fitting
    )


def _printed_kit(db: Session, field: Any) -> Kit | None:
    code = SheetCode.parse(field.data.replace(" ", "").partition("-")[0] + "-L-STEP-1")
    found = db.get(Kit, code.kit) if code else None
    if not found:
        field.errors.append(_("We do not know this code. Check it, or print a new kit."))
    elif found.shoes_id:
        field.errors.append(_("This kit is in use already. Print a new one, or ask for another."))
    return None if field.errors else found


@own.get("/kits/<kit_id>.pdf")
@limiter.limit("60/hour", key_func=lambda: g.token)
def pdf(kit_id: str) -> Any:
    with study.reading() as db:
        found = uploads.own_kits(db, g.volunteer.id).get(kit_id) or abort(404)
    return printing.printed([found], kit_id)


@own.post("/photos")
@per_volunteer("600/hour")
def upload() -> Any:
    files = [file for file in request.files.getlist("photo") if file.filename]
    if not files:
        raise TreadError(_("No file arrived. Choose a photo and try again."))
    view = _view(request.form["view"]) if request.form.get("view") else None
    records: list[Photo] = []
    for file in files:
        with upload_turn():
            data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                abort(413)
            try:
                found, new = uploads.receive(study, g.volunteer.id, data, view)
            except uploads.FullError as error:
                raise TreadError(_("You have sent as many photos as we can take.")) from error
        records += found
        for photo in found if new else ():
            PHOTOS.labels(photo.problem or "accepted").inc()
    if not wants_json():
        return render_template("volunteer/received.html", photos=records)
    return {
        "photos": [{"id": p.id, "status": p.status, "problems": p.problems} for p in records],
        "html": render_template("volunteer/receipt.html", photos=records),
    }


def _view(text: str) -> tuple[str, kits.Slot]:
    with study.reading() as db:
        for found in uploads.own_kits(db, g.volunteer.id).values():
            for slot in kits.slots(found.procedure, kits.FEET):
                if not slot.replicate and text == f"{found.id}/{slot.foot}/{slot.subject}":
                    return found.id, slot
    abort(400)


@own.get("/photos/<photo_id>.jpg")
@limiter.limit("3000/hour", key_func=lambda: g.token)
def thumbnail(photo_id: str) -> Any:
    with study.reading() as db:
        photo = _own(db, Photo, photo_id)
    image = pictures.shown(photo.print_key or photo.photo_key, pictures.SMALL_PX)
    image.headers["Cache-Control"] = "private, max-age=600"
    return image


def _prints(db: Session, shoes_id: str | None) -> list[Photo]:
    query = select(Photo).join(Kit).filter_by(shoes_id=shoes_id).order_by(Photo.created_at)
    accepted = (Photo.status == "accepted", Photo.replicate.is_not(None), Photo.foot == "left")
    return list(db.scalars(query.where(*accepted)))


@own.get("/shoes/<shoes_id>/overlay.jpg")
@limiter.limit("120/hour", key_func=lambda: g.token)
def overlay(shoes_id: str) -> Any:
    with study.reading() as db:
        prints = _prints(db, _own(db, Shoes, shoes_id).id) or abort(404)
    return pictures.overlay(prints[0], prints[-1])


@own.route("/choices", methods=["GET", "POST"])
@per_volunteer("30/hour")
def choices() -> Any:
    form = forms.ConsentForm(shares="yes" if g.volunteer.shares else "no")
    del form.of_age, form.agrees
    if saved := form.validate_on_submit():
        withdrawal.set_sharing(study, g.volunteer.id, form.shares.data == "yes")
        wake_janitor()
    with study.reading() as db:
        consent = db.get(Consent, g.volunteer.consent_version)
    return render_template("volunteer/choices.html", form=form, consent=consent, saved=saved)


@own.route("/withdraw", methods=["GET", "POST"])
def withdraw() -> Any:
    if not request.form.get("sure"):
        with study.reading() as db:
            kept = (Photo.volunteer_id == g.volunteer.id, Photo.photo_key.is_not(None))
            count = db.scalar(select(func.count()).where(*kept))
        return render_template("volunteer/withdraw.html", count=count)
    withdrawal.erase_records(study, g.volunteer.id, "volunteer")
    message = _("Your records are deleted, and your photos will be within the hour.")
    with suppress(StorageError):  # the janitor tries again
        withdrawal.erase_objects(study, g.volunteer.id)
        message = _("Your photos and records are deleted. Thank you for having taken part.")
    wake_janitor()
    g.pop("volunteer")
    return render_template("message.html", title=_("You have withdrawn"), message=message)


pages.register_blueprint(own)
