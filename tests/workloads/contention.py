"""contention.py [SECONDS]: two threads fight over the GIL. Other workloads import contend()."""

import os
import sys
import time

from protocol import Worker, done, ready, steal_meter


def rival(deadlines, seconds):
    """Outlasts its time if the other thread is late, so that the two always meet."""
    deadlines.append(time.monotonic() + seconds)
    while time.monotonic() < deadlines[0] or len(deadlines) < 2:
        for _ in range(1000):
            pass


def contend(name="rival", seconds=0.2, job=rival):
    """Returns the truth that support.contention checks. The threads stay, parked."""
    deadlines, stolen_ns, start_ns = [], steal_meter(), time.monotonic_ns()
    workers = [Worker(f"{name}-{index}", job, deadlines, seconds) for index in range(2)]
    for worker in workers:
        worker.released.set()
    for worker in workers:
        worker.finished.wait()
    shared = {"stolen_ns": stolen_ns()}
    return {
        "pid": os.getpid(),
        "python": "{}.{}.{}".format(*sys.version_info) + sys.abiflags,
        "span_ns": time.monotonic_ns() - start_ns,
        "threads": {worker.name: dict(worker.truth, **shared) for worker in workers},
    }


if __name__ == "__main__":
    ready()
    done(**contend(seconds=float(sys.argv[1]) if sys.argv[1:] else 0.2))
