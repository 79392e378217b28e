"""A thread that drops the GIL for each short write, and has it back before the waiter can wake."""

import os
import time

from protocol import Worker, run_workers

sink = os.open(os.devnull, os.O_WRONLY)
finished = []


def write_rows(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        sum(range(10_000))
        os.write(sink, b"row\n")
    finished.append(True)


def nap():
    while not finished:
        time.sleep(0.001)


run_workers(Worker("napper", nap), Worker("writer", write_rows, 0.5))
