"""multitude.py THREADS SECONDS: that many threads wait behind one hold, using no CPU."""

import ctypes
import os
import sys
import threading
import time

from protocol import done, ready

count, seconds = map(int, sys.argv[1:])
libc_with_gil = ctypes.PyDLL(None)
read_end, write_end = os.pipe()


def long_hold():
    libc_with_gil.write(write_end, bytes(count), count)
    start_ns = time.monotonic_ns()
    libc_with_gil.sleep(seconds)
    return time.monotonic_ns() - start_ns


sys.setswitchinterval(10 * seconds)
threading.stack_size(256 << 10)
for _ in range(count):
    threading.Thread(target=os.read, args=[read_end, 1]).start()
ready()
done(hold_ns=long_hold())
