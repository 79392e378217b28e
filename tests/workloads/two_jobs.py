"""Computes in `render` and in `index`, each for as many milliseconds as its argument says."""

import sys
import time

from protocol import done, ready


def render(end: float) -> None:
    while time.thread_time() < end:
        sum(range(2000))


def index(end: float) -> None:
    while time.thread_time() < end:
        sum(range(2000))


ready()
cpu_ns = {"render": 0, "index": 0}
for _ in range(5):
    for job, ms in zip([render, index], sys.argv[1:]):
        start_ns = time.thread_time_ns()
        job(time.thread_time() + int(ms) / 5000)
        cpu_ns[job.__name__] += time.thread_time_ns() - start_ns
done(**cpu_ns)
