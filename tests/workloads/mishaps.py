"""mishaps.py NAME DIRECTORY: starts the function NAME, a fault met in some real program."""

import asyncio
import fcntl
import functools
import importlib
import multiprocessing
import queue
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from protocol import listen, ready, say

directory = sys.argv[2]


def repeat(job, *arguments, threads=1):
    def loop():
        while True:
            job(*arguments)

    for _ in range(threads):
        threading.Thread(target=loop, daemon=True).start()


def repeat_in_processes(job, count):
    def loop():
        while True:
            job()

    for _ in range(count):
        multiprocessing.get_context("fork").Process(target=loop).start()


def load_plugin():
    try:
        importlib.import_module("optional_plugin")
    except ImportError:
        time.sleep(0.005)


def failing_import():
    """A module that fails to import is run again each time, under its import lock."""
    with open(f"{directory}/optional_plugin.py", "w") as module:
        module.write(
            "import time\ndef probe():\n    time.sleep(0.03)\nprobe()\nraise ImportError\n"
        )
    sys.path.append(directory)
    repeat(load_plugin, threads=4)


def call_partner(limit, address):
    with limit, socket.create_connection(address) as partner:
        partner.recv(1)


def rate_limit():
    server = socket.create_server(("127.0.0.1", 0))

    def answer():
        with server.accept()[0]:
            time.sleep(0.03)

    repeat_in_processes(answer, 2)
    limit, workers = threading.BoundedSemaphore(2), ThreadPoolExecutor(8)
    repeat(lambda: workers.submit(call_partner, limit, server.getsockname()).result(), threads=8)


def append_journal():
    with open(f"{directory}/journal", "a") as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        time.sleep(0.02)
    time.sleep(0.001)


def file_lock():
    repeat_in_processes(append_journal, 4)


def save_row():
    database = sqlite3.connect(f"{directory}/rows.db", timeout=60, isolation_level=None)
    database.execute("begin immediate")
    time.sleep(0.02)
    database.execute("commit")
    database.close()


def busy_sqlite():
    repeat(save_row, threads=4)


def report_progress(log):
    log.write(b"." * 3000)


def slow_log_reader():
    reader = f"{sys.executable} -c 'import os,time\nwhile os.read(0, 4096): time.sleep(0.02)'"
    child = subprocess.Popen(reader, shell=True, stdin=subprocess.PIPE)
    repeat(report_progress, child.stdin, threads=4)


def convert_image():
    subprocess.run(["sleep", "0.1"], capture_output=True)


def subprocess_in_coroutine():
    async def upload():
        while True:
            convert_image()
            await asyncio.sleep(0.1)

    repeat(lambda: asyncio.run(upload()))


def build_report(workers, gate):
    gate.wait()
    return workers.submit(sum, [1, 2]).result()


def nested_futures():
    workers, gate = ThreadPoolExecutor(3), threading.Barrier(3)
    for _ in range(3):
        workers.submit(build_report, workers, gate)


class Profile:
    @functools.cached_property
    def avatar(self):
        time.sleep(0.02)


def cached_property():
    """Up to Python 3.11, all instances share one lock."""
    repeat(lambda: Profile().avatar, threads=4)


class ReadWriteLock:
    def __init__(self):
        self.changed, self.writing = threading.Condition(), False

    def wait_to_read(self):
        with self.changed:
            self.changed.wait_for(lambda: not self.writing)

    def set_writing(self, writing):
        with self.changed:
            self.writing = writing
            self.changed.notify_all()


def rebuild_index(lock):
    lock.set_writing(True)
    time.sleep(0.1)
    lock.set_writing(False)


def search(lock):
    lock.wait_to_read()
    time.sleep(0.005)


def slow_writer():
    lock = ReadWriteLock()
    repeat(lambda: (rebuild_index(lock), time.sleep(0.03)))
    repeat(search, lock, threads=4)


def ship_event(events):
    events.get()
    deadline = time.thread_time() + 0.001
    while time.thread_time() < deadline:
        pass
    time.sleep(0.005)


def accept_event(events):
    events.put("event")


def full_queue():
    events = queue.Queue(4)
    repeat(ship_event, events)
    repeat(accept_event, events, threads=3)


repeat(time.sleep, 0.5)
repeat(queue.Queue().get, threads=2)
ready()
globals()[sys.argv[1]]()
say("running")
listen()
