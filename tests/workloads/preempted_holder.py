"""A thread that runs plain bytecode loses its CPU to another process while it has the GIL."""

import os
import subprocess
import sys
import threading
import time

from protocol import done, ready

# A real-time process takes the CPU at once, and keeps it.
INTRUDER = """
import os, time
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
for _ in range(4):
    time.sleep(0.02)
    end = time.monotonic() + 0.15
    while time.monotonic() < end:
        pass
"""


def count():
    while True:
        pass


def nap():
    while True:
        time.sleep(0.001)


ready()
cpus = sorted(os.sched_getaffinity(0))
for cpu, job in [(cpus[-1], nap), (cpus[0], count)]:
    os.sched_setaffinity(0, [cpu])
    threading.Thread(target=job, name=job.__name__, daemon=True).start()
subprocess.run([sys.executable, "-c", INTRUDER], check=True)
done()
