"""A scheduler and a worker started apart, over TLS, that share only S3 with the client."""

import gc
import http.client
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import dask
import pytest
from distributed import Client

from tests.analysis.engine.toys import PLUGIN, Study, wait_for
from tests.servers import Server, free_port, program
from tread.analysis.engine import cluster
from tread.analysis.engine.runner import Runner
from tread.analysis.engine.withdrawal import drop_items
from tread.formats import locations, version
from tread.formats.errors import TreadError

DASK = [sys.executable, "-m", "dask"]


class Remote:
    def __init__(self, folder, env):
        key, cert = folder / "key.pem", folder / "cert.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tread"
        make = [program("openssl"), *request.split(), "-keyout", key, "-out", cert]
        subprocess.run(make, check=True, capture_output=True)
        tls = ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        port, self.faults = free_port(), folder
        self.address = f"tls://127.0.0.1:{port}"
        self.settings = {
            "distributed.comm.tls.ca-file": str(cert),
            "distributed.comm.tls.client.cert": str(cert),
            "distributed.comm.tls.client.key": str(key),
        }
        env = env | {"HOME": str(folder), "PYTHONPATH": str(PLUGIN), "TOY_FAULTS": str(folder)}

        def server(name, words, ready):
            log = folder / f"{name}.log"
            command = [*DASK, name, *words, "--protocol", "tls", *local, *tls]
            return Server(command, log, lambda: ready in log.read_text(), env=env, cwd=folder)

        self.scheduler = server("scheduler", ["--port", port], "Scheduler at")
        self.worker = server("worker", [self.address, "--no-nanny", "--nthreads", 1], "Registered")

    def hold(self):
        for name in ("go", "waiting"):
            (self.faults / name).unlink(missing_ok=True)


@pytest.fixture(scope="module")
def servers(tmp_path_factory, s3_server):
    remote = Remote(tmp_path_factory.mktemp("remote"), s3_server.env)
    with remote.scheduler, remote.worker, dask.config.set(remote.settings):
        yield remote


@pytest.fixture
def study(toy, s3):
    study = Study(s3, 20)
    study.add([19], "slow")
    return study


def score_during(servers, study, event):
    """Score on the cluster, and let something happen while its worker is at work."""
    servers.hold()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(study.score, workers=None, scheduler=servers.address, cache=None)
        try:
            wait_for(lambda: (servers.faults / "waiting").exists() or running.done())
            event()
        finally:
            (servers.faults / "go").touch()
        return running.result()


def test_all_passes_through_s3_even_if_it_is_away_for_ten_seconds(servers, study, s3_server, toy):
    def outage():
        with s3_server.stopped():
            (servers.faults / "go").touch()
            time.sleep(10)

    score_during(servers, study, outage)
    study.check()
    assert len(locations.list_names(study.path("tread-cache/items"))) == 20
    assert toy.work["items"] == toy.work["pairs"] == 0


def test_a_withdrawal_during_a_run_on_the_cluster(servers, study):
    def withdraw():
        assert not drop_items(study.path("scores.zarr"), ["002.txt"])
        locations.delete(study.path("002.txt"))

    score_during(servers, study, withdraw)
    study.drop([2])
    study.check()
    assert len(locations.list_names(study.path("tread-cache/items"))) == 19


def test_a_worker_of_another_version_is_refused_before_any_work(servers, study, run, monkeypatch):
    monkeypatch.setattr(version, "__version__", "99")
    said = run(*study.command("--scheduler", servers.address), status=2).stderr
    assert "The worker tls://127.0.0.1" in said
    assert "another version of tread" in said
    assert not locations.list_names(study.path("cache"))
    assert not cluster.tread_task("98", pytest.fail)[0]  # as one that joins later is


def test_a_disk_that_workers_cannot_see_is_refused(servers, study, run, monkeypatch):
    # This path leads each process to its own working folder.
    monkeypatch.chdir(servers.faults.parent)
    own = f"/proc/self/cwd/{study.folder[5:]}"
    if not os.path.exists("/proc/self/cwd"):  # noqa: PTH110
        pytest.skip("needs /proc")
    said = run(*study.command("--scheduler", servers.address, "--cache", own), status=2).stderr
    assert "the workers cannot see this" in said


def test_a_client_without_a_certificate_is_told_what_to_set(servers, study, run):
    with dask.config.set(dict.fromkeys(servers.settings)):
        said = run(*study.command("--scheduler", servers.address), status=2).stderr
    assert "TLS__CA_FILE" in said


def test_the_scheduler_killed(servers, study, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with pytest.raises(TreadError, match="connection to the Dask scheduler was lost"):
        score_during(servers, study, servers.scheduler.stop)
    assert study.score(cache=study.path("tread-cache"))["pairs"]["reused"] >= 120
    study.check()


def test_finished_tasks_leave_the_clients_memory():
    prime = 1_000_003
    with Runner(workers=2) as runner:
        runner.map(float, ([Fraction(n, prime)] for n in range(1, 101)))
        gc.collect()
        kept = [o for o in gc.get_objects() if type(o) is Fraction and o.denominator == prime]
    assert len(kept) < 20


def test_a_local_cluster_admits_only_its_own_client():
    with cluster.connect(1, None) as local:
        assert local.run(int) == 0
        scheduler = local._client.cluster.scheduler
        # As another account on the machine would try it: with the port, but without the key.
        for protocol in ("tcp", "tls"):
            with pytest.raises((OSError, TypeError)):
                Client(f"{protocol}://127.0.0.1:{scheduler.port}", timeout=1, set_as_default=False)
        pages = http.client.HTTPConnection("127.0.0.1", scheduler.http_server.port, timeout=5)
        pages.request("GET", "/info/main/logs.html")
        assert pages.getresponse().status == 404
        pages.close()
