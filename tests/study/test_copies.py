import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.errorfactory import ClientExceptionsFactory
from sqlalchemy import text

from tests.studies import KITS, add_print, add_volunteer, stored_bytes
from tread.formats.errors import TreadError
from tread.study import withdrawal
from tread.study.folder import Study
from tread.study.objects import open_objects
from tread.workflows.outputs import made_from
from tread.workflows.study import (
    study_backup,
    study_manifest,
    study_restore,
    study_verify,
    withdraw,
)


def fill(study):
    volunteers = [add_volunteer(study, kit, brand=f"Brand{kit}")[0] for kit in KITS]
    return [add_print(study, one, kit, 1) for one, kit in zip(volunteers, KITS, strict=True)]


def labels(folder):
    return study_manifest(folder).drop(columns="file")


def test_verify_finds_missing_changed_and_orphaned(any_study, run):
    made, at = fill(any_study), ("--study", any_study.folder, "--json")
    run("study", "verify", *at)
    any_study.objects.delete([made[0].print_key])
    any_study.objects.put(made[1].print_key, b"other bytes")
    any_study.objects.put("volunteers/x/stray", b"")
    assert json.loads(run("study", "verify", *at, status=1).stdout) == {
        "objects": 3,
        "missing": [made[0].print_key],
        "changed": [made[1].print_key],
        "orphaned": ["volunteers/x/stray"],
    }
    run("study", "verify", *at, "--delete-orphans", status=1)
    assert len(any_study.objects.keys("volunteers")) == 2
    backup = run("study", "backup", *at, "--out", any_study.folder.with_name("b"), status=1)
    assert len(json.loads(backup.stdout)["lost"]) == 2


def test_a_backup_during_retakes_is_whole(any_study, tmp_path, monkeypatch):
    made, get, turn = fill(any_study), type(any_study.objects).get, threading.Lock()
    retakes = [1, 1]

    def get_after_a_retake(store, key):
        with turn:
            if (
                store.location == any_study.objects.location
                and made[0].volunteer_id in key
                and retakes
            ):
                add_print(any_study, made[0].volunteer_id, KITS[0], retakes.pop())
        return get(store, key)

    monkeypatch.setattr(type(any_study.objects), "get", get_after_a_retake)
    assert study_backup(any_study.folder, out=tmp_path / "b") == {"objects": 3, "lost": []}
    study_restore(tmp_path / "b", tmp_path / "new")
    assert not retakes and labels(tmp_path / "new").equals(labels(any_study.folder))
    assert study_verify(tmp_path / "new") == {
        "objects": 3,
        "missing": [],
        "changed": [],
        "orphaned": [],
    }


def test_a_restore_brings_back_nobody_who_withdrew(any_study, tmp_path, run):
    made = fill(any_study)
    study_backup(any_study.folder, out=tmp_path / "old")
    shutil.copytree(tmp_path / "old", tmp_path / "later")
    withdraw(any_study.folder, KITS[0])
    withdrawal.set_sharing(any_study, made[1].volunteer_id, False)
    study_backup(any_study.folder, out=tmp_path / "later")
    assert not list((tmp_path / "later").rglob(f"{made[0].volunteer_id}/*"))

    assert study_restore(tmp_path / "old", tmp_path / "one")["withdrawn_since"] == 1
    assert labels(tmp_path / "one")["shareable"].tolist() == ["no", "yes"]
    with Study.open(tmp_path / "one") as restored:
        assert f"Brand{KITS[0]}".encode() not in stored_bytes(restored)
        assert len(restored.objects.keys("volunteers")) == 2

    any_study.objects.erase("withdrawals"), any_study.objects.erase("unshared")
    any_study.objects.delete(["study-id"])
    shutil.rmtree(any_study.folder)
    restore = ("study", "restore", tmp_path / "old", "--study")
    assert "no list of withdrawals" in run(*restore, tmp_path / "two", status=2).stderr
    run(*restore, tmp_path / "two", "--withdrawals-lost")
    run(*restore, tmp_path / "three", "--withdrawals", tmp_path / "later")
    assert len(labels(tmp_path / "three")) == 2


def test_nothing_is_overwritten(study, tmp_path):
    fill(study)
    study_backup(study.folder, out=tmp_path / "b")
    for refused in (
        lambda: study_backup(study.folder, out=tmp_path),
        lambda: study_backup(study.folder, out=study.folder),
        lambda: study_restore(tmp_path / "b", study.folder),
        lambda: study_restore(tmp_path / "b", tmp_path / "n", withdrawals=[tmp_path / "typo"]),
        lambda: Study.create(tmp_path / "b"),
        lambda: Study.create(tmp_path / "other", objects=study.objects.location),
    ):
        with pytest.raises(TreadError):
            refused()


def test_a_move_to_postgres_and_s3(study, postgres, s3, run, visit):
    fill(study)
    token = add_volunteer(study, "BBBBBBBB")[1]
    before, command = labels(study.folder), ("study", "move", "--study", study.folder)
    with study.lock("serve"):
        assert "Stop it" in run(*command, "--objects", s3, status=2).output
    study.catalogue.close()
    run(*command, "--database", postgres, "--objects", f"{s3}/tread")
    assert labels(study.folder).equals(before)
    assert study_manifest(study.folder)["file"].str.startswith(f"{s3}/tread/").all()
    assert not list(study.folder.rglob("*.png")) and not list(study.folder.glob("*.sqlite*"))
    run("study", "verify", "--study", study.folder)
    with Study.open(study.folder) as moved:
        assert visit(moved).get(f"/v/{token}/").status_code == 200


def test_a_later_backup_tells_who_stopped_sharing(study, tmp_path):
    made = fill(study)
    study_backup(study.folder, out=tmp_path / "old")
    for one in made[:2]:
        withdrawal.set_sharing(study, one.volunteer_id, False)
    study_backup(study.folder, out=tmp_path / "later")
    withdrawal.set_sharing(study, made[0].volunteer_id, True)
    study_backup(study.folder, out=tmp_path / "later")
    shutil.rmtree(study.folder)
    study_restore(tmp_path / "old", tmp_path / "new", withdrawals=[tmp_path / "later"])
    assert labels(tmp_path / "new")["shareable"].tolist() == ["yes", "no", "yes"]


def test_a_rehearsed_restore_leaves_the_live_report(study, tmp_path):
    private, report = fill(study)[0].volunteer_id, tmp_path / "report.html"
    withdrawal.set_sharing(study, private, False)
    with made_from(study.folder, report=report):
        report.write_text("without their prints")
    study_backup(study.folder, out=tmp_path / "b")
    study_restore(tmp_path / "b", tmp_path / "drill")
    assert report.exists()


def test_a_lost_catalogue_is_restored_in_its_folder(any_study, tmp_path):
    fill(any_study)
    study_backup(any_study.folder, out=tmp_path / "b")
    withdraw(any_study.folder, KITS[0])
    before, folder = labels(any_study.folder), any_study.folder
    with pytest.raises(TreadError, match="here already"):
        study_restore(tmp_path / "b", folder, **any_study.places)
    if not any_study.catalogue.is_sqlite:
        with any_study.writing() as db:
            db.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    any_study.catalogue.close()
    for path in folder.glob("catalogue.sqlite*"):
        path.unlink()
    with pytest.raises(TreadError, match="here already"):
        study_restore(tmp_path / "b", folder, objects=str(tmp_path / "elsewhere"))
    assert study_restore(tmp_path / "b", folder, **any_study.places)["withdrawn_since"] == 1
    assert labels(folder).equals(before)


def test_threads_that_start_together_all_see_that_an_object_is_gone(s3, monkeypatch):
    create = ClientExceptionsFactory._create_client_exceptions

    def slowly(*arguments):  # so that the threads overlap while botocore builds its errors
        time.sleep(0.05)
        return create(*arguments)

    monkeypatch.setattr(ClientExceptionsFactory, "_create_client_exceptions", slowly)
    open_objects(s3).prepare()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(open_objects(s3).get, "abcdefgh")) == [None] * 8
