"""One function for each thing that a thread can do on a CPU, and one that waits for a disk.

usage: kinds_of_work.py DIRECTORY
"""

import gc
import hashlib
import os
import sys
import time
from typing import Callable

import protocol

DATA = bytes(1 << 22)
zeroes = os.open("/dev/zero", os.O_RDONLY)
buffer = bytearray(DATA)
gc.disable()
objects = [[number] for number in range(200_000)]


def interprets() -> None:
    for _ in range(100_000):
        pass


def hashes() -> None:
    hashlib.sha256(DATA)


def collects() -> None:
    gc.collect()


def reads_zeroes() -> None:
    os.readv(zeroes, [buffer])


def repeat(job: Callable[[], None]) -> None:
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        job()


def syncs() -> None:
    with open(os.path.join(sys.argv[1], "synced"), "wb", buffering=0) as file:
        for _ in range(5):
            file.write(DATA)
            os.fsync(file.fileno())


protocol.ready()
for job in interprets, hashes, collects, reads_zeroes:
    repeat(job)
syncs()
protocol.done()
