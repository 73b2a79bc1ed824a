import io
import re
import zipfile
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from openapi_spec_validator import validate
from PIL import Image
from sqlalchemy import update

from tests.studies import KITS, PASSWORD, SHOE, SOLE, add_print, add_volunteer, photo
from tread.analysis.kinds.shoe.simulator import Shoe, draw_print
from tread.intake.sheet.codes import SheetCode
from tread.intake.sheet.simulator import photograph, printed_sheet, with_print
from tread.study import copies
from tread.study.tables import Kit, Photo, now
from tread.workflows.doubts import record_doubts
from tread.workflows.purge import manifest_of

OPEN_TO = {
    "/lead/": "reviewer analyst",
    "/lead/account": "reviewer analyst",
    "/lead/review/": "reviewer",
    "/lead/classes": "reviewer",
    "/lead/export": "analyst",
    "/lead/analysis": "analyst",
    **dict.fromkeys(["/lead/people", "/lead/settings", "/lead/kits", "/lead/audit"], ""),
    "/lead/withdrawals": "",
}


def three_volunteers(study):
    """The last does not share, and spells the model in their own way."""
    made = []
    for kit, model in zip(KITS, ["Trail 4", "ACME trail-4", "Trial 4"], strict=True):
        volunteer, _ = add_volunteer(study, kit, shares=kit != KITS[2], model=model)
        made += [add_print(study, volunteer, kit, replicate) for replicate in (1, 2)]
    return made


def api(visitor):
    token = re.search(
        r'name="token"[^>]*value="([^"]+)"', visitor.post("/lead/account", action="token").text
    )[1]

    def call(method, path, **options):
        headers = {"Authorization": f"Bearer {token}"}
        return visitor.client.open(f"/api/v1{path}", method=method, headers=headers, **options)

    return call


def test_roles(any_study, visit):
    for role in ("admin", "reviewer", "analyst"):
        one = visit(any_study).signed_in(role)
        for path, roles in OPEN_TO.items():
            assert one.get(path).status_code == (200 if role in f"admin {roles}" else 403), path


def test_every_staff_address_needs_a_sign_in(study, visit):
    one = visit(study)
    for rule in one.client.application.url_map.iter_rules():
        path = re.sub("<[^>]+>", "print", rule.rule)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            answer = one.client.open(path, method=method, data={"csrf_token": one.token})
            if path.startswith("/api") and "openapi" not in path:
                assert answer.status_code == 401, path
            elif path.startswith("/lead/setup"):
                assert answer.status_code == 404
            elif path.startswith("/lead") and path != "/lead/login":
                assert answer.location == "/lead/login", path


def test_guessing_is_slowed_and_logged(study, visit):
    admin, one = visit(study).signed_in("admin"), visit(study)
    codes = [one.post("/lead/login", name="analyst", password="x").status_code for _ in range(11)]
    assert codes == [401] * 10 + [429]
    assert admin.get("/lead/audit").text.count("failed sign-in") == 10
    assert one.post("/lead/login", name="reviewer", password=PASSWORD).status_code == 303


def test_a_new_password_ends_sessions_and_the_last_admin_stays(study, visit):
    admin, analyst = (visit(study).signed_in(name) for name in ("admin", "analyst"))
    call = api(analyst)
    assert (
        admin.post("/lead/people", name="analyst", role="analyst", password="short").status_code
        == 400
    )
    admin.post("/lead/people", name="analyst", role="analyst", password="another long one")
    assert (analyst.get("/lead/").status_code, call("GET", "/summary").status_code) == (303, 401)
    assert "only admin" in admin.post("/lead/people", remove="admin").text


def test_the_dashboard_counts(any_study, visit):
    made = three_volunteers(any_study)
    add_volunteer(any_study, "BBBBBBBB")
    with any_study.writing() as db:
        db.execute(update(Kit).filter_by(id=KITS[0]).values(active_at=now() - timedelta(9)))
        db.execute(update(Photo).values(blur_mm=0.13, photo_ppi=9999))
    one = visit(any_study).signed_in("reviewer")
    call = api(one)
    assert call("PUT", f"/reviews/{made[2].id}", json={"accept": False}).status_code == 400
    decided = call("PUT", f"/reviews/{made[2].id}", json={"accept": False, "reason": "glare"})
    assert decided.json["status"] == "refused" and len(call("GET", "/reviews").json) == 5
    found = call("GET", "/summary").json
    assert list(found["funnel"].values()) == [4, 4, 4, 3, 0, 0]
    assert (found["prints"], found["refusals"]) == (5, {"glare": 1})
    assert (found["blur_mm"]["0.12"], found["photo_ppi"]["450.0"]) == (6, 6)
    assert found["coverage"] == {"acme": {"us-men-6": 3}}
    assert found["stalled_kits"] == [{"id": KITS[0], "received": 2, "missing": 1, "idle_days": 9}]
    assert KITS[0] in one.get("/lead/").text


def test_exports_honour_sharing(any_study, visit):
    made = three_volunteers(any_study)
    admin, analyst = (visit(any_study).signed_in(name) for name in ("admin", "analyst"))

    def exported(one, **fields):
        answer = one.post("/lead/export", **fields)
        assert answer.is_streamed
        archive = zipfile.ZipFile(io.BytesIO(answer.data))
        manifest = pd.read_csv(archive.open("manifest.csv"), dtype=str)
        assert set(archive.namelist()) == {*manifest["file"], "manifest.csv", "export.json"}
        assert archive.read(manifest["file"][0]) == any_study.objects.get(made[0].print_key)
        return list(manifest["id"])

    assert exported(analyst, brand="ACME", since="2020-01-01") == [one.id for one in made[:4]]
    assert len(exported(admin, private="true")) == 6
    assert analyst.post("/lead/export", private="true").status_code == 403
    assert analyst.post("/lead/export", foot="right").status_code == 400
    call = api(analyst)
    listed = call("GET", "/prints?limit=3&offset=2").json
    assert (listed["total"], len(listed["prints"])) == (4, 2)
    assert listed["prints"][0]["class"] == "acme/trail4/us-men-6/left"
    assert call("GET", "/prints?private=true").status_code == 403
    assert call("GET", "/prints?limit=0").status_code == 400
    assert call("POST", "/exports", json={"brnad": "acme"}).status_code == 400
    assert call("POST", "/exports", json={}).data.startswith(b"PK")


def test_the_api_describes_itself(study, visit):
    one = visit(study)
    described = one.get("/api/v1/openapi.json").json
    validate(described)
    rules = [r for r in one.client.application.url_map.iter_rules() if r.rule.startswith("/api")]
    assert sum(map(len, described["paths"].values())) == len(rules) - 1


def test_a_reviewer_merges_classes_and_corrects_a_shoe(study, visit):
    made = three_volunteers(study)
    one = visit(study).signed_in("reviewer")
    assert manifest_of(study)["class"].nunique() == 2
    one.post("/lead/classes", name="acme/trial4", into="acme/trail4")
    assert manifest_of(study)["class"].nunique() == 1
    assert one.post("/lead/classes", name="acme/trail4", into="acme/trial4").status_code == 400
    one.post("/lead/classes", undo="acme/trial4")
    assert manifest_of(study)["class"].nunique() == 2
    assert 'value="Trial 4"' in one.get(f"/lead/review/{made[5].id}/shoes").text
    one.post(f"/lead/review/{made[5].id}/shoes", **SHOE | {"model": "don't know"}, **SOLE)
    assert manifest_of(study)["class"].isna().tolist() == [False] * 4 + [True] * 2


def test_swapping_two_labels_loses_no_print(any_study, visit):
    first, second = three_volunteers(any_study)[:2]
    one = visit(any_study).signed_in("reviewer")
    for record, replicate in ((first, 2), (second, 1)):
        one.post(
            f"/lead/review/{record.id}", decision="accept", label=f"{KITS[0]}/left/step/{replicate}"
        )
    assert manifest_of(any_study)["replicate"][:2].tolist() == [2, 1]
    assert copies.verify(any_study)["objects"] == 6


def test_corners_by_hand_rescue_a_sheet_without_markers(study, visit):
    paper = np.full_like(printed_sheet(SheetCode(KITS[0], "left", "step", 1), "letter", 200), 255)
    taken = photograph(
        with_print(paper, 200, draw_print(Shoe(0, 6, "left", 1)).pixels, 150), 200, megapixels=3
    )
    (sent,) = visit(study).send(add_volunteer(study)[1], taken.jpeg())
    one, address = visit(study).signed_in("reviewer"), f"/lead/review/{sent['id']}"
    label, (x, y) = f"{KITS[0]}/left/step/1", taken.corners_px.T.tolist()
    assert one.post(address, decision="accept", label=label).status_code == 400
    assert "Choose which" in one.post(f"{address}/corners", x=x, y=y, label="").text
    assert "no label" in one.post(address, decision="accept", label="").text
    assert one.post(f"{address}/corners", x=[1] * 4, y=y, label=label).status_code == 400
    assert one.post(f"{address}/corners", x=x, y=y, label=label).status_code == 303
    one.post(address, decision="accept", label=label)
    (flat,) = manifest_of(study)["file"]
    assert Image.open(flat).size == pytest.approx((1700, 2200), abs=2)


def test_the_matcher_sends_doubtful_prints_to_review(study, visit):
    from tread.workflows.score import score

    tokens = [add_volunteer(study, kit)[1] for kit in KITS]
    one = visit(study)
    # The second volunteer's second print is of the first volunteer's shoe.
    borrowed = draw_print(
        Shoe(int(KITS[0], 36) % 2**31 % 3, 6, "left", int(KITS[0], 36) % 2**31), seed=9
    )
    sheet = printed_sheet(SheetCode(KITS[1], "left", "step", 2), "letter", 200)
    wrong = photograph(with_print(sheet, 200, borrowed.pixels, 150), 200, megapixels=3).jpeg()
    sent = [
        (0, photo()),
        (1, photo(KITS[1])),
        (1, wrong),
        (2, photo(KITS[2])),
        (2, photo(KITS[2], 2)),
    ]
    ids = [one.send(tokens[who], data)[0]["id"] for who, data in sent]
    record_doubts(study, score(study.folder, workers=1))
    reviewer = visit(study).signed_in("reviewer")
    found = api(reviewer)("GET", "/summary").json["worst_doubts"]
    assert {doubt["photo"] for doubt in found["unlike"]} == {ids[1], ids[2]}
    assert {doubt["photo"] for doubt in found["stranger"]} == {ids[0], ids[2]}
    assert "like another volunteer" in reviewer.get("/lead/review/", follow_redirects=True).text
    assert len(manifest_of(study)) == 5


def test_a_batch_of_kits(any_study, visit):
    one = visit(any_study).signed_in("admin")
    one.post("/lead/settings", preset="leverhulme")
    assert one.post("/lead/kits", count=9999, paper="a4").status_code == 400
    one.post("/lead/kits", count=2, paper="a4")
    pdf = one.get(re.search(r'href="([^"]+\.pdf)"', one.get("/lead/kits").text)[1]).data
    assert len(re.findall(rb"/Type /Page\b", pdf)) > 2 * 18


def test_an_analysis_is_started_once_and_can_be_cancelled(study, visit):
    one = visit(study).signed_in("analyst")
    call = api(one)
    assert "two accepted prints" in call("POST", "/analyses").json["message"]
    three_volunteers(study)
    with study.lock("job"):  # as its process would hold it
        started = call("POST", "/analyses").json
        assert call("POST", "/analyses").json == started
        one.post("/lead/analysis", cancel="1")
    assert call("GET", f"/analyses/{started['id']}").json["state"] == "cancelled"


def test_an_empty_study_is_not_blamed_on_the_filter(study, visit):
    one = visit(study).signed_in("analyst")
    assert "no accepted prints" in one.post("/lead/export").text
    assert "Widen it" in one.post("/lead/export", foot="left").text


def test_a_withdrawal_by_a_code_that_was_read_aloud(study, visit):
    volunteer, one = add_volunteer(study, "AAAAAA10")[0], visit(study).signed_in("admin")
    assert one.post("/lead/withdrawals", volunteer="aaaa aalo", sure="on").status_code == 303
    assert volunteer in one.get("/lead/withdrawals").text
