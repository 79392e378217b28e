"""One thread has a native mutex and wants the GIL, and another has the GIL and wants the mutex."""

import ctypes
import os
import threading
from functools import partial

from protocol import Worker, run_workers

libc, libc_with_gil = ctypes.CDLL(None), ctypes.PyDLL(None)
mutex = (ctypes.c_long * 8)()
read_end, write_end = os.pipe()
locked = threading.Event()


def has_mutex() -> None:
    libc.pthread_mutex_lock(mutex)
    locked.set()
    os.read(read_end, 1)


def has_gil() -> None:
    locked.wait()
    steps = [
        partial(libc_with_gil.write, write_end, b"!", 1),
        partial(libc_with_gil.write, 1, b"running\n", 8),
        partial(libc_with_gil.pthread_mutex_lock, mutex),
    ]
    # No bytecode runs between the steps, so the interpreter has no chance to drop the GIL.
    list(map(partial.__call__, steps))


run_workers(Worker("has-mutex", has_mutex), Worker("has-gil", has_gil))
