"""Each file of deploy/ is checked by its own tool, and Compose's commands run as processes."""

import contextlib
import http.client
import json
import os
import re
import runpy
import secrets
import ssl
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest
import yaml

from tests.servers import Server, answers, free_port, program
from tests.studies import KITS, PASSWORD, Caller, add_print, add_volunteer, drawn, set_up, until
from tread.study.folder import Study

DEPLOY = Path(__file__).parents[1] / "deploy"
SETTINGS = ("TREAD_DOMAIN", "TREAD_TLS", "POSTGRES_PASSWORD", "S3_PASSWORD")


def compose(settings):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=settings, capture_output=True, text=True)


def test_compose_has_no_default_secret_and_one_way_in():
    given = dict.fromkeys(SETTINGS, "x")
    for name in SETTINGS:
        assert name in compose(given | {name: ""}).stderr
    found = json.loads(compose(given).stdout)
    for name, service in found["services"].items():
        private = all(found["networks"][net].get("internal") for net in service["networks"])
        assert (private and "ports" not in service) == (name != "proxy")


def test_the_image_is_not_root_and_copies_what_exists():
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    assert [line for line in lines if line.startswith("USER")] == ["USER 10001"]
    assert "HOME=/tmp" in " ".join(lines).split()  # the one place that every container can write
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in lines:
        for name in line.split()[1:-1] if re.match("COPY [^-]", line) else ():
            assert (DEPLOY.parent / name).exists() and f"!{name}" in allowed


def test_kubernetes_manifests():
    from kubernetes_validate import utils

    files = sorted((DEPLOY / "kubernetes").glob("*.yaml"))
    cluster, *others = (one for path in files for one in yaml.safe_load_all(path.read_text()))
    parts = [("Pod", part["spec"]) for part in cluster["spec"].values()]
    for kind, spec in [*parts, ("Service", cluster["spec"]["scheduler"]["service"])]:
        others.append({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, "spec": spec})
    for manifest in others:
        utils.validate(manifest, utils.latest_version(), strict=True)


@pytest.mark.skipif(
    "TREAD_DASK_CRD" not in os.environ,
    reason="set TREAD_DASK_CRD to the operator's daskcluster.yaml",
)
def test_the_dask_cluster_fits_the_operator():
    import jsonschema

    (version,) = yaml.safe_load(Path(os.environ["TREAD_DASK_CRD"]).read_text())["spec"]["versions"]
    cluster = yaml.safe_load((DEPLOY / "kubernetes" / "dask.yaml").read_text())
    jsonschema.validate(cluster, version["schema"]["openAPIV3Schema"])


def test_the_slurm_job_script():
    from dask_jobqueue.slurm import SLURMJob

    settings = runpy.run_path(str(DEPLOY / "slurm" / "analyze.py"))["JOB"]
    script = SLURMJob("tcp://127.0.0.1:1", **settings).job_script()  # only written, never submitted
    assert "--nthreads 1" in script and "#SBATCH -t 04:00:00" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_the_commands_of_compose_run_as_processes(tmp_path, postgres, monkeypatch):
    database, ports = (
        urllib.parse.urlsplit(postgres),
        {n: free_port() for n in (443, 8000, 8786, 9000)},
    )
    given = [f"127.0.0.1:{ports[443]}", "internal", database.password, secrets.token_hex(16)]
    services = json.loads(compose(dict(zip(SETTINGS, given, strict=True))).stdout)["services"]

    def local(text):
        """Only addresses and paths differ from a container's."""
        text = text.replace("postgres:5432/tread", f"127.0.0.1:{database.port}{database.path}")
        text = re.sub(
            r"\b(web|s3|scheduler)(?=:\d)|0\.0\.0\.0|(?<=--host )scheduler", "127.0.0.1", text
        )
        text = re.sub(r"(?<=[: ])(8000|8786|9000)\b", lambda m: str(ports[int(m[0])]), text)
        return re.sub(r"(^| )/(study|data|etc/caddy)", rf"\1{tmp_path}/\2", text)

    def environment(name):
        return {key: local(value) for key, value in services[name].get("environment", {}).items()}

    def process(name, ready, *more):
        first, *rest = local(" ".join(services[name]["command"])).split()
        start = [sys.executable, "-m", first] if first in ("tread", "dask") else [program(first)]
        env = {"HOME": str(tmp_path), "OMP_NUM_THREADS": "1", **environment(name)}
        return Server([*start, *rest, *more], tmp_path / f"{name}.log", ready, env=env)

    def logged(name, words):
        return lambda: words in (tmp_path / f"{name}.log").read_text()

    caddyfile = tmp_path / "etc" / "caddy" / "Caddyfile"
    caddyfile.parent.mkdir(parents=True)
    loopback = f"admin off\n\tdefault_bind 127.0.0.1\n\thttp_port {free_port()}"
    caddyfile.write_text(local((DEPLOY / "Caddyfile").read_text()).replace("admin off", loopback))
    authority = tmp_path / ".local/share/caddy/pki/authorities/local/root.crt"

    class OverTls(Caller):
        def connect(self):
            context = ssl.create_default_context(cafile=authority)
            return http.client.HTTPSConnection("127.0.0.1", self.port, context=context)

    with contextlib.ExitStack() as stack:
        for server in (
            process("s3", lambda: answers(local("http://s3:9000/minio/health/cluster"))),
            process("web", lambda: answers(local("http://web:8000/readyz"))),
            process("scheduler", logged("scheduler", "Scheduler at")),
            # Without its nanny, which would outlive the test's kill.
            process("worker", logged("worker", "Registered to"), "--host=127.0.0.1", "--no-nanny"),
            process(
                "proxy", lambda: any(tmp_path.glob(".local/share/caddy/certificates/*/*/*.json"))
            ),
        ):
            stack.enter_context(server)
        for name, value in environment("web").items():
            monkeypatch.setenv(name, value)
        study = set_up(stack.enter_context(Study.open(tmp_path / "study")))
        for kit in KITS[:2]:
            add_print(study, add_volunteer(study, kit)[0], kit, 1, drawn(kit, 1))

        lead = OverTls(ports[443])
        assert lead.call("GET", "/metrics")[0] == 404
        assert lead.post("/lead/login", name="admin", password=PASSWORD)[0] == 303
        assert "Secure" in lead.cookie
        lead.read_token("/lead/analysis")
        assert lead.post("/lead/analysis")[0] == 303
        until(lambda: b"data-running" not in lead.call("GET", "/lead/analysis")[1])
        assert lead.call("GET", "/lead/analysis/report.html")[0] == 200
        assert logged("scheduler", "Receive client connection")()
