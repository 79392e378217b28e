"""The loads, and how to start one and read its progress."""

import json
import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .child import Child, spawn

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(os.environ.get("GILSCOPE_CACHE", "/var/cache/gilscope"))

DEBIAN = Path("/usr/bin/python3")
PYTHON_310 = CACHE / "py3.10/bin/python"
PYTHON_315 = CACHE / "py3.15/bin/python"
WITH_SYMBOLS = CACHE / "py3.12/bin/python-with-symbols"  # take_gil is out of line
SERVICES = CACHE / "services/bin/python"
SERVICE_PACKAGES = CACHE / "services/lib/python3.12/site-packages"

WARM_UP_SECONDS = 0.1
DIES_WITH_US = ("setpriv", "--pdeathsig=KILL")


@dataclass(frozen=True)
class Load:
    title: str
    program: str  # a function of programs.py and its arguments, or a server's arguments
    python: Path = DEBIAN
    is_server: bool = False  # it listens on descriptor @FD, and wrk keeps it saturated
    is_bystander: bool = False  # the tools are pointed at another, idle process


def parked(threads: int) -> Load:
    return Load(f"{threads:,} idle threads", f"parked {threads}")


def gunicorn(title: str, application: str, python: Path = DEBIAN) -> Load:
    return Load(title, f"-m gunicorn --threads=8 --bind=fd://@FD {application}", python, True)


def wanderer(stacks: int) -> Load:
    return Load(f"{stacks:,} stacks", f"wanderer {stacks}")


PING_PONG = Load("ping-pong", "ring 2 1 10")
PING_PONG_310 = Load("ping-pong on 3.10", PING_PONG.program, PYTHON_310)
BYSTANDER = Load("bystander", PING_PONG.program, is_bystander=True)
DEEP = Load("ping-pong, 200 frames", "ring 2 1 200")
CONTENDED = Load("contended ping-pong", "ring 8 4 10")
CROWD = Load("2,000 threads", "ring 2000 1 10")
PACED = Load("paced ping-pong on 3.15", "ring 2 1 10 110000", PYTHON_315)
LIGHT_SERVICE = Load("light service", "computers 8 2")
LIGHT_SERVICE_315 = Load("light service on 3.15", LIGHT_SERVICE.program, PYTHON_315)
WRITER = Load("syscall loop", "writer")
WRITER_WITH_SYMBOLS = Load("syscall loop on 3.12", "writer", WITH_SYMBOLS)
CPU_BOUND = Load("CPU-bound threads", "computers 4")
GUNICORN = gunicorn("gunicorn", "programs:application()")
GUNICORN_DEEP = gunicorn("gunicorn, 200 frames", "programs:application(200)")
GUNICORN_315 = gunicorn("gunicorn on 3.15", "programs:application()", PYTHON_315)
DJANGO = gunicorn("Django on 3.12", "services:django_application()", SERVICES)
FASTAPI = Load("FastAPI on 3.12", "-m services @FD", SERVICES, is_server=True)


class Progress(NamedTuple):
    pid: int
    seconds: float
    operations: int
    switches: int


@dataclass
class Target:
    worker: Child
    pid: int  # what the tools are given

    def progress(self) -> Progress:
        return read_progress(self.worker)

    def rates(self, seconds: float) -> tuple[float, float]:
        """Operations and switches a second, by the load's own clock."""
        first = self.progress()
        time.sleep(seconds)
        last = self.progress()
        window = last.seconds - first.seconds
        operations, switches = last.operations - first.operations, last.switches - first.switches
        return operations / window, switches / window


def read_progress(worker: Child) -> Progress:
    return Progress(*json.loads(worker.ask("progress")))


@contextmanager
def run_python(python: Path, *arguments: object) -> Iterator[Child]:
    with tempfile.TemporaryDirectory() as directory:
        command: list[object] = [python]
        if python == WITH_SYMBOLS:
            # bpftrace probes a file, so it gets a copy that no other process runs.
            command = ["env", f"PYTHONHOME={python.parents[1]}", shutil.copy(python, directory)]
        with spawn(*command, "-B", *arguments) as child:
            yield child


@contextmanager
def run_server(load: Load) -> Iterator[Child]:
    # 3.15 has no packages of its own, and gunicorn is pure Python.
    path = f"{HERE}:{SERVICE_PACKAGES}" if load.python == PYTHON_315 else HERE
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = load.program.replace("@FD", str(listener.fileno())).split()
        command = [*DIES_WITH_US, "env", f"PYTHONPATH={path}", load.python, "-B", *arguments]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with spawn(*command, inherit=[listener.fileno()]) as server:
            read_progress(server)
            with spawn(*DIES_WITH_US, "wrk", "--threads=1", "--connections=16", "-d", "1h", url):
                server.wait_until(lambda: read_progress(server).operations > 500, "requests")
                yield server


def run_program(load: Load) -> AbstractContextManager[Child]:
    if load.is_server:
        return run_server(load)
    return run_python(load.python, HERE / "programs.py", *load.program.split())


@contextmanager
def running(load: Load) -> Iterator[Target]:
    with ExitStack() as stack:
        worker = stack.enter_context(run_program(load))
        traced = stack.enter_context(run_program(parked(1))) if load.is_bystander else worker
        target = Target(worker, read_progress(traced).pid)
        target.rates(WARM_UP_SECONDS)
        yield target
