"""Threads that stop tens of thousands of times a second, at several places, and once for long.

usage: short_stops.py SECONDS
"""

import os
import sys
import threading
import time

import protocol

requests, replies = os.pipe(), os.pipe()
turn = threading.Lock()


def ask(work):
    os.write(requests[1], work)
    os.read(replies[0], 1)


def quick():
    ask(b"\x01")


def slow():
    ask(b"\xff")


def locked():
    with turn:
        time.sleep(1e-5)


def rare():
    start_ns = time.monotonic_ns()
    time.sleep(0.02)
    return time.monotonic_ns() - start_ns


def keep_asking(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(20):
            quick()
        slow()
        locked()


def client(seconds):
    keep_asking(seconds * 0.8)
    rare_ns = rare()
    keep_asking(seconds * 0.2)
    ask(b"\x00")
    return {"rare_ns": rare_ns}


def server():
    work = None
    while work != 0:
        (work,) = os.read(requests[0], 1)
        sum(range(work * 20))
        os.write(replies[1], b".")


def rival(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        locked()
        time.sleep(1e-5)


def run_job(job, *arguments):
    return job(*arguments)


duration = float(sys.argv[1])
protocol.run_workers(
    protocol.Worker("client", run_job, client, duration),
    protocol.Worker("server", run_job, server),
    protocol.Worker("rival", run_job, rival, duration),
)
