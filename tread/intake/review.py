"""The review queue."""

import io
from typing import Any

from flask import Blueprint, Response, abort, flash, g, render_template, request
from PIL import Image
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from tread.formats.errors import TreadError
from tread.intake import forms, pictures, uploads, words
from tread.intake.web import go, staff, study, turn
from tread.study import kits, photos
from tread.study.folder import audit
from tread.study.tables import Photo, Shoes, Suspicion

pages = Blueprint("review", __name__, url_prefix="/lead/review")


def _labels(db: Session, photo: Photo) -> dict[str, tuple[str, kits.Slot]]:
    """Every slot that this volunteer has, by the value of its option."""
    return {
        f"{kit.id}/{slot.foot}/{slot.subject}/{slot.replicate or ''}": (kit.id, slot)
        for kit in uploads.own_kits(db, photo.volunteer_id).values()
        for slot in kits.slots(kit.procedure, kits.FEET)
    }


def _open(photo_id: str) -> dict[str, Any]:
    with study.reading() as db:
        found = photos.reviewable(db, photo_id)
        labels = _labels(db, found)
        doubts = db.scalars(select(Suspicion).filter_by(photo_id=found.id)).all()
        return {
            "photo": found,
            "shoes": found.kit and found.kit.shoes,
            "labels": labels,
            "current": next((k for k, v in labels.items() if v == (found.kit_id, found.slot)), ""),
            "doubts": doubts,
            "next": photos.next_to_review(db, found),
            "waiting": db.scalar(select(func.count()).where(Photo.priority.is_not(None))),
        }


@pages.get("/")
@staff("reviewer")
def queue() -> Any:
    with study.reading() as db:
        first = photos.next_to_review(db)
    return go(".photo", photo_id=first.id) if first else render_template("lead/review.html")


@pages.route("/<photo_id>", methods=["GET", "POST"])
@staff("reviewer")
def photo(photo_id: str) -> Any:
    shown, form = _open(photo_id), request.form
    if request.method == "GET":
        return render_template("lead/review.html", **shown)
    reason = form["reason"] if form["decision"] == "refuse" else None
    if reason not in (None, *words.REASONS):
        raise TreadError("Choose a reason, which the volunteer will see.")
    label = shown["labels"].get(form["label"]) if form["label"] != shown["current"] else None
    photos.review(study, photo_id, g.user.name, reason=reason, label=label)
    flash("The last photo was refused." if reason else "The last photo was accepted.")
    following = shown["next"]
    if following and following.id != photo_id:
        return go(".photo", photo_id=following.id)
    return go(".queue")


@pages.route("/<photo_id>/shoes", methods=["GET", "POST"])
@staff("reviewer")
def shoes(photo_id: str) -> Any:
    pair = _open(photo_id)["shoes"] or abort(404)
    measured = {"length": f"{pair.length_mm / 10:.2f}", "width": f"{pair.width_mm / 10:.2f}"}
    form = forms.ShoesForm(obj=pair, unit="cm", **measured)
    if not form.validate_on_submit():
        return render_template("lead/shoes.html", form=form)
    with study.writing() as db:
        form.describe(db.get(Shoes, pair.id) or abort(404))
        audit(db, g.user.name, "correct shoe", pair.id)
    return go(".photo", photo_id=photo_id)


@pages.route("/<photo_id>/corners", methods=["GET", "POST"])
@staff("reviewer")
def corners(photo_id: str) -> Any:
    shown, form = _open(photo_id), request.form
    if request.method == "GET":
        size = Image.open(io.BytesIO(pictures.stored(shown["photo"].photo_key))).size
        return render_template("lead/corners.html", size=size, **shown)
    points = list(zip(form.getlist("x", float), form.getlist("y", float), strict=False))
    if not (label := shown["labels"].get(form["label"])):
        raise TreadError("Choose which of this volunteer's sheets the photo shows.")
    with turn():
        uploads.place_corners(study, photo_id, points, label, g.user.name)
    flash("The sheet is flattened again. Accept it if it looks right.")
    return go(".photo", photo_id=photo_id)


@pages.get("/<photo_id>/<any(print, photo):which>.jpg")
@staff("reviewer")
def image(photo_id: str, which: str) -> Response:
    with study.reading() as db:
        found = db.get(Photo, photo_id) or abort(404)
    return pictures.shown(getattr(found, f"{which}_key"), pictures.LARGE_PX)


@pages.get("/<photo_id>/with/<other_id>.jpg")
@staff("reviewer")
def overlay(photo_id: str, other_id: str) -> Response:
    with study.reading() as db:
        pair = [db.get(Photo, one) or abort(404) for one in (photo_id, other_id)]
    return pictures.overlay(*pair)
