"""Dask: a local cluster or the user's own, and what can go wrong with either."""

import functools
import logging
import math
import os
import queue
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.system import MEMORY_LIMIT
from threadpoolctl import threadpool_limits

from tread.analysis.engine.runner import ClusterError, CrashError, reuse_memory
from tread.formats import version
from tread.formats.errors import TreadError

log = logging.getLogger(__name__)

TASKS_PER_THREAD = 2  # in flight: one at work, and one ready
CONNECT_SECONDS, DESERTED_SECONDS = 10, 90
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# Or each connection keeps its last 1,000 messages, and with them a megabyte for every tile.
NO_MESSAGE_LOG = {"distributed.admin.low-level-log-length": 0}
LOCAL_SETTINGS = {
    **NO_MESSAGE_LOG,
    "distributed.scheduler.allowed-failures": 0,  # the runner finds out which task is to blame
    # Tasks hold no data that Dask could spill, so a paused worker would stay paused.
    **{f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause")},
    # Or a worker that happens to be restarting 15 s after an earlier crash is closed for good.
    "distributed.deploy.lost-worker-timeout": "1000d",
    "distributed.worker.profile.enabled": False,
    # Their status pages ask for no key.
    **{f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")},
    # Ctrl-C reaches workers too. It is for the client, which then closes them.
    "distributed.worker.preload": ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"],
}


class Cluster:
    def __init__(self, client: Client, *, local: bool) -> None:
        self._client, self._local, self._threads = client, local, 1
        self._counted, self._staffed = -math.inf, time.monotonic()
        self._done: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self.flying: dict[Future, Any] = {}

    @property
    def threads(self) -> int:
        self._count_threads()
        return self._threads or 1

    def _count_threads(self) -> None:
        """Workers come and go. The user's cluster may get new ones at any time; ours will not."""
        if (now := time.monotonic()) < self._counted + 3:
            return
        with self._explained():
            self._threads = sum(self._client.nthreads().values())
        self._counted = now
        if self._threads:
            self._staffed = now
        elif now > self._staffed + DESERTED_SECONDS:
            if self._local:
                raise ClusterError("The workers have died, and do not start again.")
            log.warning("The scheduler has no workers. Waiting for them.")
            self._staffed = math.inf

    def has_room(self) -> bool:
        return len(self.flying) < TASKS_PER_THREAD * self.threads

    def start(self, call: Callable[[], Any], tag: Any) -> None:
        future = self._submit(call)
        self.flying[future] = tag
        future.add_done_callback(self._done.put)

    def next_done(self) -> tuple[Any, Callable[[], Any]] | None:
        """The tag of a task that has ended and a way to get its result, or None after a while."""
        try:
            future = self._done.get(timeout=0.5)
        except queue.Empty:
            self._count_threads()
            return None
        return self.flying.pop(future), functools.partial(self._result, future)

    def run(self, call: Callable[[], Any]) -> Any:
        self.start(call, None)
        while not (done := self.next_done()):
            pass
        return done[1]()

    def check_versions(self) -> None:
        def installed() -> str:  # a local function travels whole, so it runs without the package
            try:
                from tread.formats.version import __version__
            except ImportError:
                return "none"
            return __version__

        with self._explained():
            found = self._client.run(installed, on_error="ignore")
        for address, theirs in found.items():
            _check_version(version.__version__, theirs, f"The worker {address}")
        if not found:
            log.warning("The scheduler has no workers yet. Waiting for them.")

    def _submit(self, call: Callable[[], Any]) -> Future:
        with self._explained():
            return self._client.submit(tread_task, version.__version__, call, pure=False)

    def _result(self, future: Future) -> Any:
        try:
            with self._explained():
                succeeded, outcome = future.result()
        except KilledWorker as error:
            raise CrashError from error
        if not succeeded:
            raise outcome
        return outcome

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = ClusterError("The connection to the Dask scheduler was lost. Start it again.")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise lost from error
            raise


def tread_task(expected: str, call: Callable[[], Any]) -> tuple[bool, Any]:
    """On a worker, which may have joined late. The user's mistakes stay out of Dask's logs."""
    try:
        _check_version(expected, version.__version__, "A worker")
        _set_up_worker()
        return True, call()
    except TreadError as error:
        return False, error


def _check_version(ours: str, theirs: str, who: str) -> None:
    if theirs != ours:
        raise TreadError(
            f"{who} has another version of tread ({theirs}) than this client ({ours}), and its "
            "scores might differ. Install one release on the client, the scheduler and all workers."
        )


@functools.cache
def _set_up_worker() -> None:
    # The variables are for the libraries that a method has yet to load.
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    threadpool_limits(1)
    reuse_memory()


@contextmanager
def connect(workers: int, scheduler: Any) -> Iterator[Cluster]:
    with ExitStack() as stack:
        target = stack.enter_context(_local(workers)) if scheduler is None else scheduler
        try:
            client = target if isinstance(target, Client) else None
            if client is None:
                with dask.config.set(NO_MESSAGE_LOG):
                    client = Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.callback(client.close)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise TreadError(
                f"{scheduler}: no Dask scheduler answers ({error}). Check the address. For tls://, "
                "set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, ...__CLIENT__CERT and ...__CLIENT__KEY."
            ) from error
        cluster = Cluster(client, local=scheduler is None)
        if scheduler is not None:
            cluster.check_versions()
        yield cluster


@contextmanager
def _local(workers: int) -> Iterator[LocalCluster]:
    """Whoever reaches a scheduler can run code on it, so everything listens on 127.0.0.1 alone,
    and asks for a key made for this run, which other accounts on the machine lack."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    # Under this name a new process does not import the user's script, which would run it again.
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        with (
            dask.config.set(LOCAL_SETTINGS),
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                security=True,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=os.environ.get("TREAD_WORKER_MEMORY") or MEMORY_LIMIT // workers,
                silence_logs=logging.CRITICAL,
                env=dict.fromkeys([*THREAD_VARIABLES, "NUMBA_NUM_THREADS"], "1"),
            ) as cluster,
        ):
            yield cluster
    finally:
        main.__spec__ = spec
