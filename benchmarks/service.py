"""The intake service: many uploads through a killed server, and the dashboard of a large study.

    python -m benchmarks.service [--volunteers 50] [--prints 100000] [--servers]

All data is simulated. `--servers` uses a real PostgreSQL and MinIO, not SQLite and a folder.
"""

import argparse
import contextlib
import http.client
import json
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select

from benchmarks.common import print_table
from tests.servers import S3, Postgres
from tests.studies import SHORT, Caller, Visitor, add_volunteer, photo, set_up, site, until
from tread.intake.app import create_app
from tread.intake.sheet.advice import PROBLEMS
from tread.study import copies
from tread.study.folder import Study
from tread.study.tables import Kit, Photo, Shoes, Volunteer, now

CUT = (OSError, http.client.HTTPException)


def uploads(study, volunteers):
    kits = [f"{3 * number:08}" for number in range(volunteers)]
    tokens = [add_volunteer(study, kit)[1] for kit in kits]
    taken = [[photo(kit, replicate) for replicate in (1, 2)] for kit in kits]
    receipts, retries, waits_s, finished = [], [], [], threading.Event()

    def volunteer(phone, token, photos):
        for data in photos:
            while True:
                with contextlib.suppress(*CUT):
                    status, body = phone.send(token, data)
                    if status == 200:
                        receipts.append(json.loads(body)["photos"][0]["id"])
                        break
                retries.append(token)
                time.sleep(1)

    def reader(phone):
        while not finished.wait(0.1):
            with contextlib.suppress(*CUT):
                started = time.perf_counter()
                assert phone.call("GET", f"/v/{tokens[0]}/")[0] == 200
                waits_s.append(time.perf_counter() - started)

    with site(study.folder) as server, ThreadPoolExecutor(volunteers + 1) as pool:
        phones = [Caller(server.port) for _ in tokens]
        reading = pool.submit(reader, Caller(server.port))
        sent = pool.map(volunteer, phones, tokens, taken)
        until(lambda: len(receipts) >= volunteers)
        server.stop()  # SIGKILL
        server.start()
        list(sent)
        finished.set()
        reading.result()
    with study.reading() as db:
        kept = list(db.scalars(select(Photo.id)))
    checked = copies.verify(study)
    return [
        ("photos acknowledged", len(receipts), 2 * volunteers),
        ("volunteers who had to send again", len(set(retries)), ""),
        ("acknowledged but lost", len(set(receipts) - set(kept)) + len(checked["missing"]), 0),
        ("doubled", len(kept) - len(set(receipts)), 0),
        ("orphaned objects left by the kill", len(checked["orphaned"]), ""),
        ("a volunteer's page meanwhile, median (s)", float(np.median(waits_s)), "responsive"),
        ("the same, 95th percentile (s)", float(np.quantile(waits_s, 0.95)), "responsive"),
    ]


def fill(study, prints):
    """Six prints, two photos of the shoe and one refusal for each volunteer, over a year."""
    rng, rows = np.random.default_rng(0), {Volunteer: [], Shoes: [], Kit: [], Photo: []}
    for number in range(-(-prints // 6)):
        one, at = f"v{number}", now() - timedelta(int(rng.triangular(0, 60, 365)))
        brand, size = f"brand{int(rng.exponential(5))}", f"us-men-{round(rng.normal(19, 3)) / 2:g}"
        rows[Volunteer].append(
            {"id": one, "token_sha256": one, "consent_version": 1, "shares": True}
        )
        rows[Shoes].append(
            {"id": one, "volunteer_id": one, "length_mm": 290, "width_mm": 100, "size_key": size}
            | dict.fromkeys(("brand", "model", "size", "size_system", "brand_key"), brand)
            | {"design": f"{brand}/model{rng.integers(30)}"}
        )
        rows[Kit].append(
            {"id": one, "shoes_id": one, "procedure": SHORT.model_dump(), "paper": "a4", "visit": 1}
            | {"feet": ["left"], "received": 8, "missing": int(rng.random() < 0.2), "active_at": at}
        )
        for page in range(9):
            problem = list(PROBLEMS)[3 + int(rng.exponential(2)) % 12] if page == 8 else None
            rows[Photo].append(
                {"volunteer_id": one, "kit_id": one, "upload_sha256": one, "page": page}
                | {"status": "refused" if problem else "accepted", "problem": problem}
                | {"in_manifest": page < 6, "priority": 2, "day": at.date(), "created_at": at}
                | {"blur_mm": rng.gamma(6, 0.03), "photo_ppi": rng.normal(240, 60)}
                | {"print_key": "p" * 54, "photo_key": "p" * 54}
                | {"ppi": 300, "foot": "left", "subject": "step", "replicate": page + 1}
            )
    with study.writing() as db:
        for table, values in rows.items():
            db.execute(insert(table.__table__), values)


def dashboard(study, prints):
    fill(study, prints)
    lead, times = Visitor(create_app(study)).signed_in("admin"), []
    for _ in range(3):
        started = np.array([time.perf_counter(), time.process_time()])
        assert lead.get("/lead/").status_code == 200
        times.append([time.perf_counter(), time.process_time()] - started)
    wall_s, cpu_s = np.median(times, axis=0).tolist()
    return [
        (f"dashboard with {prints:,} prints (s)", wall_s, "under 1"),
        ("the same, CPU time of the server (s)", cpu_s, ""),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--volunteers", type=int, default=50)
    parser.add_argument("--prints", type=int, default=100_000)
    parser.add_argument("--servers", action="store_true")
    options, rows = parser.parse_args(), []
    with contextlib.ExitStack() as stack:

        def folder():
            return Path(stack.enter_context(tempfile.TemporaryDirectory()))

        makers = []
        if options.servers:
            postgres, s3 = (stack.enter_context(kind(folder())) for kind in (Postgres, S3))
            os.environ.update(s3.env)
            makers = [postgres.new_database, s3.new_bucket]
        for part, size in ((uploads, options.volunteers), (dashboard, options.prints)):
            with Study.create(folder() / "study", *(make() for make in makers)) as study:
                rows += part(set_up(study), size) if size else []
    print_table(("measure", "figure", "target"), rows)


if __name__ == "__main__":
    main()
