"""A thread, a function and a file whose names each end in the first argument."""

import sys

from protocol import Worker, run_workers, spin


def compute() -> None:
    spin(0.3)


names = {"co_name": "function" + sys.argv[1], "co_filename": "/srv/file" + sys.argv[1]}
if sys.version_info >= (3, 11):
    names["co_qualname"] = names["co_name"]
compute.__code__ = compute.__code__.replace(**names)
run_workers(Worker("thread" + sys.argv[1], compute))
