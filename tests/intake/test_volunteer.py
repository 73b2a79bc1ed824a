import io
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from PIL import Image
from sqlalchemy import select, update

from tests.studies import KITS, SHOE, SHORT, SOLE, add_volunteer, photo, stored_bytes
from tread.intake import uploads
from tread.study import copies, kits, people
from tread.study.folder import write_settings
from tread.study.manifest import manifest_rows
from tread.study.objects import StorageError
from tread.study.tables import Kit, Photo, Shoes, Volunteer, now

AGREED = {"version": "1", "of_age": "y", "agrees": "y", "shares": "no"}


def rows(study, table):
    with study.reading() as db:
        return db.scalars(select(table)).all()


def prints(study):
    with study.reading() as db:
        return list(manifest_rows(db))


def is_sound(study):
    found = copies.verify(study)
    return not (found["missing"] or found["changed"] or found["orphaned"])


def test_sign_up_to_a_kit(any_study, visit):
    one = visit(any_study)
    assert "&lt;b&gt;nothing" in one.get("/join").text
    for left_out in AGREED:
        assert one.post("/join", **AGREED | {left_out: ""}).status_code == 200
    assert not rows(any_study, Volunteer)
    form = one.post("/join", **AGREED).location
    assert "check the unit" in one.post(form, **SHOE, **SOLE | {"unit": "in"}).text
    assert one.post(form, **SHOE | {"brand": "a\0"}, **SOLE).status_code == 400
    form = one.post(form, **SHOE | {"brand": "<i>"}, **SOLE | {"length": "28"}).location
    assert 'value="letter"' not in one.get(form).text  # too short for this shoe
    home = one.get(one.post(form, paper="a4", both_shoes="y").location).text
    assert "&lt;i&gt;" in home and home.count("Still missing") == 6
    assert one.get(re.search(r'href="([^"]+\.pdf)"', home)[1]).data.startswith(b"%PDF")
    one.post(form, paper="a4")
    assert sorted((kit.visit, kit.missing) for kit in rows(any_study, Kit)) == [(1, 3), (2, 3)]
    assert not rows(any_study, Volunteer)[0].shares


def test_consent_is_to_the_text_that_was_shown(study, visit):
    with study.writing() as db:
        people.publish_consent(db, "New words.", 16, "test")
    assert "The text has changed" in visit(study).post("/join", **AGREED).text
    assert not rows(study, Volunteer)


def test_a_class_behind_one_address_signs_up(study, visit):
    one = visit(study)
    assert {one.post("/join", **AGREED).status_code for _ in range(120)} == {303}


def test_a_retake_replaces_and_a_bad_one_does_not(any_study, visit):
    one, (_, token) = visit(any_study), add_volunteer(any_study)
    (first,) = one.send(token, photo())
    (bad,) = one.send(token, photo(fault="no_print"))
    assert bad["problems"] == ["no_print"]
    assert [row["id"] for row in prints(any_study)] == [first["id"]]
    (second,) = one.send(token, photo(seed=5))
    assert [row["id"] for row in prints(any_study)] == [second["id"]]
    assert one.send(token, photo())[0] == first | {"status": "replaced"}
    assert len(any_study.objects.keys("volunteers")) == 4 and is_sound(any_study)


def test_the_same_bytes_at_once_give_one_record(any_study, visit):
    _, token = add_volunteer(any_study)
    visitors, data = [visit(any_study) for _ in range(3)], photo()
    with ThreadPoolExecutor() as pool:
        receipts = list(pool.map(lambda one: one.send(token, data), visitors))
    assert receipts[0] == receipts[1] == receipts[2]
    assert len(rows(any_study, Photo)) == 1 and is_sound(any_study)


def test_a_failed_write_is_never_received(any_study, visit, monkeypatch):
    one, (_, token) = visit(any_study), add_volunteer(any_study)
    put = any_study.objects.put

    def second_fails(key, data):
        if key.endswith(".png"):
            raise StorageError("The disk is full.")
        put(key, data)

    with monkeypatch.context() as patch:
        patch.setattr(any_study.objects, "put", second_fails)
        assert "try again" in one.send(token, photo(), status=503)["message"]
    assert not rows(any_study, Photo) and not any_study.objects.keys("volunteers")
    assert one.send(token, photo())[0]["status"] == "accepted"


def test_one_kit_printed_for_two_people(study, visit):
    one = visit(study)
    tokens = [add_volunteer(study, kit)[1] for kit in KITS[1:]]
    with study.writing() as db:
        kits.add_kit(db, KITS[0], SHORT.model_dump(), "letter", batch="fair")
    assert one.send(tokens[0], photo())[0]["problems"] == ["unclaimed"]
    pairs = [kit.shoes_id for kit in sorted(rows(study, Kit), key=lambda kit: kit.id)[1:]]
    claims = [
        one.post(f"/v/{token}/shoes/{pair}/kit", code="aaaaaaao-l-step-1")
        for token, pair in zip(tokens, pairs, strict=True)
    ]
    assert claims[0].status_code == 303 and "in use already" in claims[1].text
    (mine,) = one.send(tokens[0], photo())
    assert mine["status"] == "accepted"
    assert one.send(tokens[1], photo())[0]["problems"] == ["other_sheet"]
    assert len(study.objects.keys("volunteers")) == 2
    for path in (f"photos/{mine['id']}.jpg", f"kits/{KITS[0]}.pdf", f"shoes/{pairs[0]}/kit"):
        assert one.get(f"/v/{tokens[0]}/{path}").status_code == 200
        assert one.get(f"/v/{tokens[1]}/{path}").status_code == 404
    assert one.get(f"/v/{KITS[0]}/").status_code == 404  # a code opens nothing


def test_an_old_kit_printed_again_does_not_overwrite_its_visit(study, visit):
    one, (_, token) = visit(study), add_volunteer(study)
    (first,) = one.send(token, photo())
    with study.writing() as db:
        db.execute(update(Photo).values(created_at=now() - timedelta(40)))
    assert one.send(token, photo(seed=5))[0]["problems"] == ["old_sheet"]
    assert [row["id"] for row in prints(study)] == [first["id"]]


def test_two_photos_of_one_print_are_not_mates(study):
    twice = SHORT.model_copy(update={"photos_per_print": 2})
    volunteer, _ = add_volunteer(study, procedure=twice)
    for seed in (1, 5):
        uploads.receive(study, volunteer, photo(seed=seed))
    assert rows(study, Kit)[0].received == 2 and len(prints(study)) == 1


def test_a_flagged_print_waits_for_a_reviewer(study, visit):
    _, token = add_volunteer(study)
    with study.writing() as db:
        db.execute(update(Shoes).values(length_mm=180))
    (sent,) = visit(study).send(token, photo())
    assert sent["status"] == "accepted" and not prints(study)
    reviewer = visit(study).signed_in("reviewer")
    reviewer.post(f"/lead/review/{sent['id']}", decision="accept", label="")
    assert [row["flags"] for row in prints(study)] == ["length_mismatch"]


@pytest.mark.parametrize("view", ["", f"{KITS[0]}/left/bottom"])
def test_nothing_of_the_phone_is_kept(study, visit, view):
    tags, file = Image.Exif(), io.BytesIO()
    tags.get_ifd(0x8825)[0x1C] = "SECRET-PLACE"
    tags.get_ifd(0x8769)[0xA431] = "SECRET-SERIAL"
    image = Image.new("RGB", (400, 300), "teal") if view else Image.open(io.BytesIO(photo()))
    image.save(file, "JPEG", exif=tags, quality=90, comment="SECRET-NOTE")
    data = file.getvalue() + b"ftypmp42SECRET-VIDEO"
    assert data.count(b"SECRET") == 4
    one, (_, token) = visit(study), add_volunteer(study)
    assert one.send(token, data, view=view)[0]["status"] == "accepted"
    assert one.send(token, data, view=view) and len(rows(study, Photo)) == 1
    assert b"SECRET" not in stored_bytes(study) and token.encode() not in stored_bytes(study)


def test_a_pdf_is_reported_page_by_page_without_scripts(study, visit):
    pages = [Image.open(io.BytesIO(photo())), Image.new("RGB", (850, 1100), "white")]
    pages[0].save(file := io.BytesIO(), "PDF", save_all=True, append_images=pages[1:], quality=90)
    files = [(io.BytesIO(file.getvalue()), "scan.pdf"), (io.BytesIO(b"text"), "note.jpg")]
    page = visit(study).post(f"/v/{add_volunteer(study)[1]}/photos", photo=files).text
    assert re.findall(r'class="state">([^<]+)', page) == ["Received", "Skipped", "Not accepted"]


def test_a_form_from_another_site_is_refused(study, visit):
    one, (_, token) = visit(study), add_volunteer(study)
    answer = one.client.post(f"/v/{token}/withdraw", data={"sure": "on"})
    assert answer.status_code == 400 and rows(study, Volunteer)
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_pages_are_translated(study, visit):
    from pathlib import Path

    from babel.messages import Catalog, extract, mofile

    methods = [("**.py", "python"), ("templates/**.html", "jinja2")]
    keywords = extract.DEFAULT_KEYWORDS | {"_l": None}
    catalog = Catalog("de")
    for _, _, text, *_ in extract.extract_from_dir(
        Path(uploads.__file__).parent, methods, {}, keywords
    ):
        if isinstance(text, str):
            catalog.add(text, f"«{text}»")
    path = study.folder / "translations/de/LC_MESSAGES/messages.mo"
    path.parent.mkdir(parents=True)
    with path.open("wb") as file:
        mofile.write_mo(file, catalog)
    one, (_, token) = visit(study), add_volunteer(study, brand="", model="")
    for address in ("/", f"/v/{token}/", f"/v/{token}/shoes", "/nothing"):
        page = one.get(address, headers={"Accept-Language": "de-AT,de;q=0.9"}).text
        assert '<html lang="de"' in page
        left = re.sub(r"<[^>]*>|«[^»]*»+|Project Tread|AAAAAAA0", "", page)
        assert not re.findall("[A-Za-z]+", left)


def test_a_corrected_form_is_still_one_pair(study, visit):
    one = visit(study)
    form = one.post("/join", **AGREED).location
    one.post(form, **SHOE, **SOLE)
    kit_page = one.post(form, **SHOE, **SOLE | {"length": "26"}).location
    assert [pair.length_mm for pair in rows(study, Shoes)] == [260]
    one.post(kit_page, paper="a4")
    one.post(form, **SHOE, **SOLE)
    assert sorted(pair.length_mm for pair in rows(study, Shoes)) == [260, 265]


def test_a_consent_heading_is_one_line(study, visit):
    with study.writing() as db:
        people.publish_consent(db, "# Risks\nOil is slippery.\n\n\n# Rights\n\nAll.", 18, "test")
    page = visit(study).get("/join").text
    for part in ("<h2>Risks</h2>", "<p>Oil is slippery.</p>", "<h2>Rights</h2>", "<p>All.</p>"):
        assert part in page


def test_whom_to_ask_is_on_every_page(study, visit):
    one, (_, token) = visit(study), add_volunteer(study)
    with study.writing() as db:
        write_settings(db, contact="ask@example.org")
    for path in ("/", "/join", f"/v/{token}/", f"/v/{token}/withdraw", "/v/lost/"):
        assert "ask@example.org" in one.get(path).text
