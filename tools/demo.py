"""A small threaded service with a GIL problem, traced by `make demo`.

The request handlers do almost nothing, yet they are slow: after each sleep they must win the GIL
back from a thread that computes without pause. With --fixed, the computing is in another process.
"""

import json
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable

RUN_SECONDS = 3
ORDERS = [{"id": number, "total": number * 1.5} for number in range(300)]


def handle_request() -> None:
    time.sleep(0.002)
    json.dumps(ORDERS[0])


def build_report() -> None:
    json.loads(json.dumps(ORDERS))
    statistics.median(order["total"] for order in ORDERS)


def repeat(job: Callable[[], None], deadline: float) -> None:
    while time.monotonic() < deadline:
        job()


def main() -> None:
    deadline = time.monotonic() + RUN_SECONDS
    runner = multiprocessing.Process if "--fixed" in sys.argv else threading.Thread
    reporter = runner(name="reporter", target=repeat, args=(build_report, deadline))
    reporter.start()
    for number in range(3):
        name = f"handler-{number}"
        threading.Thread(name=name, target=repeat, args=(handle_request, deadline)).start()
    reporter.join()


if __name__ == "__main__":
    main()
