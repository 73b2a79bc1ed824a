"""The web part of `benchmarks.timings`: each page's first answer from a new `tread serve`."""

import functools
import json
import time
from pathlib import Path

import psutil
from sqlalchemy import select, update

from benchmarks.service import fill
from tests import studies
from tread.formats.provenance import sha256
from tread.study.folder import Study
from tread.study.tables import Shoes, User

SIZES = 600, 100_000
PAGES = [
    "/",
    "/join",
    *(f"/v/{{token}}/{page}" for page in ("", "shoes", "choices", "withdraw")),
    "/v/{token}/shoes/{shoes}/kit",
    "/v/{token}/kits/{kit}.pdf",
    "/v/{token}/photos/{photo}.jpg",
    "/v/{token}/shoes/{shoes}/overlay.jpg",
    *(f"/lead/{page}" for page in ("", "classes", "export", "analysis", "people", "settings")),
    *(f"/lead/{page}" for page in ("kits", "withdrawals", "audit")),
    *(f"/lead/review/{{photo}}{page}" for page in ("", "/corners", "/print.jpg")),
    *(f"/api/v1/{page}" for page in ("summary", "prints", "prints?offset={last}", "reviews")),
]


def visit(prints):
    """The seconds of each request, and then the server's memory."""
    names, found = {"kit": studies.KITS[0], "last": prints - 100}, {}
    with Study.create(Path(f"site-{prints}").absolute()) as study:
        fill(studies.set_up(study), prints)
        volunteer, names["token"] = studies.add_volunteer(study)
        with study.writing() as db:
            names["shoes"] = db.scalar(select(Shoes.id).filter_by(volunteer_id=volunteer))
            db.execute(update(User).filter_by(name="admin").values(token_sha256=sha256(b"key")))

    def timed(name, request):
        started = time.perf_counter()
        status, body = request()
        found[name] = f"{time.perf_counter() - started:.2f} s"
        assert status < 400, (name, status, body)
        return body

    with studies.site(study.folder) as server:
        phone = studies.Caller(server.port)
        for replicate in (1, 2):
            send = functools.partial(phone.send, names["token"], studies.photo(replicate=replicate))
            names["photo"] = json.loads(timed(f"upload {replicate}", send))["photos"][0]["id"]
        phone.post("/lead/login", name="admin", password=studies.PASSWORD)
        phone.headers["Authorization"] = "Bearer key"
        for page in PAGES:
            timed(f"`{page}`", functools.partial(phone.call, "GET", page.format(**names)))
        leave = functools.partial(phone.post, f"/v/{names['token']}/withdraw", sure="yes")
        phone.read_token("/lead/account")
        timed("withdraw", leave)
        found["server's memory"] = (
            f"{psutil.Process(server.process.pid).memory_info().rss >> 20} MB"
        )
    return found


def rows():
    columns = [visit(prints) for prints in SIZES]
    return [(name, *(column[name] for column in columns)) for name in columns[0]]
