"""one_hold.py MICROSECONDS: a thread wakes another, then sleeps in C without dropping the GIL."""

import ctypes
import os
import sys
import time
from functools import partial

from protocol import Worker, run_workers

libc_with_gil = ctypes.PyDLL(None)
read_end, write_end = os.pipe()
reading = []


def hold(microseconds):
    time.sleep(0.02)
    while not reading:
        time.sleep(0.001)
    steps = [
        partial(time.monotonic_ns),
        partial(libc_with_gil.write, write_end, b"!", 1),
        partial(libc_with_gil.usleep, microseconds),
        partial(time.monotonic_ns),
    ]
    # No bytecode runs between the steps, so the interpreter has no chance to drop the GIL.
    start_ns, _, _, end_ns = map(partial.__call__, steps)
    return {"hold_start_ns": start_ns, "hold_ns": end_ns - start_ns}


def want():
    reading.append(True)
    os.read(read_end, 1)
    return {"resumed_ns": time.monotonic_ns()}


run_workers(Worker("waiter", want), Worker("holder", hold, int(sys.argv[1])))
