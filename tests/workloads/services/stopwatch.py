"""The services' own clocks. Each timed stretch is a line in a file in the directory $STOPWATCH.

The file is mapped, because a write() would release the GIL and so change what is being timed.
"""

import mmap
import os
import time


def _open():
    global _lines
    with open(f"{os.environ['STOPWATCH']}/{os.getpid()}", "w+b") as file:
        file.write(bytes(1 << 20))
        file.flush()
        _lines = mmap.mmap(file.fileno(), 0)


_open()
os.register_at_fork(after_in_child=_open)


class Timed:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        self.start_ns, self.cpu_ns = time.monotonic_ns(), time.thread_time_ns()

    def __exit__(self, *_):
        end_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns() - self.cpu_ns
        _lines.write(f"{self.name} {self.start_ns} {end_ns} {cpu_ns}\n".encode())
