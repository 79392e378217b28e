"""spinners.py COUNT SECONDS: CPU-bound threads that all stop at the same moment."""

import sys
import time

from protocol import Worker, run_workers

deadlines = []


def compute(seconds):
    deadlines.append(time.monotonic() + seconds)
    while time.monotonic() < deadlines[0] or len(deadlines) < count:
        for _ in range(1000):
            pass


count, seconds = int(sys.argv[1]), float(sys.argv[2])
run_workers(*(Worker(f"spinner-{index}", compute, seconds) for index in range(count)))
