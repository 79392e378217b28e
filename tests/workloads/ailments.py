"""ailments.py JOB...: a thread for each JOB, named after it, that repeats it until the end."""

import collections
import ctypes
import gc
import hashlib
import json
import os
import queue
import re
import select
import socket
import sys
import threading
import time
import zlib
from functools import lru_cache

from protocol import listen, ready, say

libc_with_gil = ctypes.PyDLL(None)
lock = threading.Lock()
SLOW_PATTERN = r"(a+)+b"


def cpu_seconds(call, *arguments):
    start = time.thread_time()
    call(*arguments)
    return time.thread_time() - start


def slow_text():
    """Each letter doubles the time, so this takes 50 to 100 ms to match on any machine."""
    text = "a" * 17
    while cpu_seconds(re.match, SLOW_PATTERN, text) < 0.05:
        text += "a"
    return text


def slow_json():
    """Long integers, because freeing many small objects afterwards would be a convoy."""
    numbers = ["7" * 4000] * 100
    while cpu_seconds(json.loads, text := f"[{','.join(numbers)}]") < 0.05:
        numbers *= 2
    return text


def slow_heap():
    heap = []
    while cpu_seconds(gc.collect) < 0.05:
        heap += [[] for _ in range(500_000)]
    return heap


@lru_cache(None)
def data_for(job):
    makers = {
        "backtrack": slow_text,
        "parse": slow_json,
        "collect": slow_heap,
        "accumulate": lambda: collections.deque(maxlen=40),
        "digest": lambda: bytes(4 << 20),
        "compress": lambda: os.urandom(1 << 18),
        "echo": socket.socketpair,
    }
    return makers.get(job, tuple)()


def count(_):
    total = 0
    for number in range(100_000):
        total += number


def spell(_):
    for number in range(20_000):
        str(number).zfill(9).replace("0", "o")


def tick(_):
    time.sleep(0.001)


def echo(ends):
    ends[0].send(b"?")
    ends[1].recv(1)
    select.select([], [], [], 0.001)


def backtrack(text):
    re.match(SLOW_PATTERN, text)
    time.sleep(0.05)


def parse(text):
    json.loads(text)
    time.sleep(0.05)


def doze(_):
    libc_with_gil.usleep(60_000)
    time.sleep(0.05)


def poll_briefly(_):
    libc_with_gil.poll(None, 0, 3)
    time.sleep(0.001)


def collect(_):
    gc.collect()
    time.sleep(0.05)


def accumulate(recent):
    """Never calls the collector, but survivors keep setting it off."""
    recent.append([[] for _ in range(20_000)])
    time.sleep(0.002)


def take_lock(_):
    with lock:
        time.sleep(0.01)


def digest(data):
    hashlib.sha256(data).digest()


def compress(data):
    zlib.compress(data)


def await_work(_):
    queue.Queue().get()


def repeat(name):
    everyone_started.wait()
    while True:
        globals()[name](data_for(name))


names = sys.argv[1:]
for name in names:
    data_for(name)
everyone_started = threading.Barrier(len(names) + 1)
threads = [threading.Thread(name=name, target=repeat, args=[name], daemon=True) for name in names]
for thread in threads:
    thread.start()
ready(tids={name: [each.native_id for each in threads if each.name == name] for name in names})
everyone_started.wait()
say("running")
listen()
