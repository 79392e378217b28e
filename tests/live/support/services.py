"""Real servers on loopback, clients that load them, and the times that they measured themselves."""

import contextlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import namedtuple

from . import installed
from .child import TIMEOUT, Child, wait_until

SOURCES = installed.WORKLOADS / "services"
HOST = "127.0.0.1"

Stretch = namedtuple("Stretch", "name start_ns end_ns cpu_ns")


class Stopwatch:
    """Reads the files of workloads/services/stopwatch.py."""

    def __init__(self, directory):
        self.path = directory / "stopwatch"
        self.path.mkdir(exist_ok=True)

    def environment(self, *python_path, **variables):
        return os.environ | {
            "STOPWATCH": str(self.path),
            "PYTHONPATH": os.pathsep.join(map(str, [*python_path, SOURCES])),
            "PYTHONDONTWRITEBYTECODE": "1",
            **{name: str(value) for name, value in variables.items()},
        }

    def stretches(self, name):
        texts = [file.read_bytes().partition(b"\0")[0].decode() for file in self.path.iterdir()]
        lines = [line.split() for text in texts for line in text.split("\n")[:-1]]
        return [Stretch(name, *map(int, line[1:])) for line in lines if line[0] == name]

    def wait_for(self, name, count=1):
        """Waits for this many stretches that begin after now."""
        now_ns = time.monotonic_ns()
        wait_until(
            lambda: sum(each.start_ns > now_ns for each in self.stretches(name)) >= count, name
        )

    def wall_ns(self, name, window):
        return sum(overlap_ns(each, window) for each in self.stretches(name))

    def cpu_ns(self, name, window):
        return sum(
            each.cpu_ns * overlap_ns(each, window) / (each.end_ns - each.start_ns)
            for each in self.stretches(name)
        )

    def off_cpu_ns(self, name, window):
        return self.wall_ns(name, window) - self.cpu_ns(name, window)


def overlap_ns(stretch, window):
    return max(0, min(stretch.end_ns, window["end_ns"]) - max(stretch.start_ns, window["start_ns"]))


def install_package(name, directory):
    """Returns a site-packages directory that holds a copy of the package."""
    site = directory / "lib/python3.12/site-packages"
    shutil.copytree(SOURCES / name, site / name)
    shutil.copy(SOURCES / "stopwatch.py", site)
    return site


@contextlib.contextmanager
def running(*command, **options):
    child = Child(*command, **options)
    try:
        yield child
    finally:
        child.kill()


@contextlib.contextmanager
def postgresql():
    """Yields the port of a new server, which refuses to run as root."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as data:
        shutil.chown(data, "nobody")
        as_nobody = {"user": "nobody", "cwd": data}
        initdb = [installed.postgresql("initdb"), "--no-sync", "--no-locale", "-Atrust", "-Utest"]
        subprocess.run([*initdb, data], check=True, capture_output=True, timeout=120, **as_nobody)
        options = ["-D", data, "-h", HOST, "-p", port, "-k", "", "-c", "jit=off"]
        with running(installed.postgresql("postgres"), *options, **as_nobody) as server:
            while "ready to accept" not in server.read_line(stderr=True):
                pass
            yield port
            # Killing it would leave its shared memory behind.
            server.stop(signal.SIGINT)


def fetch(port, path):
    with contextlib.closing(http.client.HTTPConnection(HOST, port, TIMEOUT)) as client:
        client.request("GET", path, headers={"Connection": "close"})
        response = client.getresponse()
        body = response.read()
    assert response.status == 200, body
    return body


@contextlib.contextmanager
def web_server(command, workers, **options):
    """Runs command(fd) on a listening socket, and yields once all its workers have answered."""
    with socket.create_server((HOST, 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        with running(*command(fd), pass_fds=[fd], **options) as server:
            server.port, pids = port, set()
            wait_until(lambda: pids.add(fetch(port, "/pid")) or len(pids) == workers, "workers")
            yield server


@contextlib.contextmanager
def clients(port, *kinds):
    """For each (path, count, pause), clients that ask again and again. Yields their requests."""
    stopping, requests, failures = threading.Event(), [], []

    def ask(path, pause, answered):
        try:
            while not stopping.is_set():
                start_ns = time.monotonic_ns()
                fetch(port, path)
                requests.append(Stretch(path, start_ns, time.monotonic_ns(), 0))
                answered.set()
                stopping.wait(pause)
        except Exception as failure:
            failures.append(failure)
            answered.set()

    jobs = [(path, pause, threading.Event()) for path, count, pause in kinds for _ in range(count)]
    threads = [threading.Thread(target=ask, args=job) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        assert all(answered.wait(TIMEOUT) for *_, answered in jobs)
        yield requests
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
    assert not failures
