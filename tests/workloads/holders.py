"""holders.py SCENE: threads whose use of the GIL is known from their own clocks."""

import gc
import hashlib
import os
import sys
import threading
import time
from collections import Counter
from functools import partial

from protocol import Worker, run_workers, spin

deadlines, started, finished = [], [], []


def running(seconds):
    deadlines.append(time.monotonic() + seconds)
    return lambda: time.monotonic() < deadlines[0]


def uninterrupted(call):
    """No bytecode runs between the steps, so the interpreter cannot drop the GIL."""
    steps = [partial(time.monotonic_ns), partial(call), partial(time.monotonic_ns)]
    start_ns, _, end_ns = map(partial.__call__, steps)
    return end_ns - start_ns


def add_up(count):
    return uninterrupted(partial(sum, range(count)))


def calibrate(seconds):
    start = time.thread_time()
    sum(range(1_000_000))
    return int(1_000_000 * seconds / (time.thread_time() - start))


def keep_wanting(seconds):
    going = running(seconds)
    while going():
        pass


def want_until_both(arrived):
    arrived.append(None)
    while len(arrived) < 2:
        pass


def hog(rounds, work):
    """One of a pair, each of which wants the GIL for as long as the other works."""
    want_until_both(started)
    held_ns = sum(work() for _ in range(rounds))
    want_until_both(finished)
    return {"held_ns": held_ns}


def parse():
    spin(0.001)


def render():
    spin(0.003)


def serve(requests):
    cpu_ns = Counter()
    for step in (parse, render) * requests:
        start_ns = time.thread_time_ns()
        step()
        cpu_ns[step.__name__] += time.thread_time_ns() - start_ns
    return dict(cpu_ns)


def digest(seconds):
    going, block = running(seconds), bytes(8 << 20)
    while going():
        hashlib.sha256(block)


def collect():
    return uninterrupted(gc.collect)


def handle():
    spin(0.002)


def thread_per_request(requests):
    cpu_ns = []

    def request():
        handle()
        cpu_ns.append(time.thread_time_ns())

    for _ in range(requests):
        thread = threading.Thread(target=request, name="request")
        thread.start()
        thread.join()
    return {"requests_cpu_ns": sum(cpu_ns)}


class SlowToGo:
    def __del__(self):
        time.sleep(0.4)


def finalize():
    time.sleep(0.02)
    cycle = SlowToGo()
    cycle.itself = cycle
    del cycle
    gc.collect()


def pair(first, second):
    return Worker("first", *first), Worker("second", *second)


def one_hold():
    return pair((hog, 3, partial(add_up, calibrate(0.2))), (hog, 0, None))


def pinned_hog(cpu, *arguments):
    """A hog that the rival it wakes preempts would wait for a CPU, and not for the GIL."""
    os.sched_setaffinity(0, [cpu])
    return hog(*arguments)


def two_hogs():
    count = calibrate(0.04)
    cpus = os.sched_getaffinity(0)
    return pair(
        (pinned_hog, min(cpus), 4, partial(add_up, 3 * count)),
        (pinned_hog, max(cpus), 4, partial(add_up, count)),
    )


def two_functions():
    return pair((serve, 100), (serve, 100))


def releaser():
    return pair((digest, 0.6), (keep_wanting, 0.6))


def collector():
    collector.objects = [[] for _ in range(1_000_000)]
    return pair((hog, 8, collect), (hog, 0, None))


def short_threads():
    return [Worker("first", thread_per_request, 300)]


def sleeping_finalizer():
    return (*pair((keep_wanting, 0.4), (keep_wanting, 0.4)), Worker("third", finalize))


run_workers(*globals()[sys.argv[1]]())
