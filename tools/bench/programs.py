"""programs.py NAME [NUMBER...]: the endless loads, for Python 3.10 and later.

Each answers a line on standard input with its progress, and exits when that input closes.
"""

import json
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

THREADING_FRAMES = 3
operations = 0


def start(job: Callable[..., object], *arguments: object) -> None:
    threading.Thread(target=job, args=arguments, daemon=True).start()


def report_progress() -> None:
    for _ in sys.stdin:
        usage = resource.getrusage(resource.RUSAGE_SELF)
        switches = usage.ru_nvcsw + usage.ru_nivcsw
        progress = [os.getpid(), time.monotonic(), operations, switches]
        # In one write, or a server's log could land in the middle of the line.
        os.write(1, f"\nprogress {json.dumps(progress)}\n".encode())
    os._exit(0)


def relay(frames: int, source: int, sink: int, period_ns: int) -> None:
    if frames > 1:
        return relay(frames - 1, source, sink, period_ns)
    due_ns = 0
    while True:
        os.read(source, 1)
        if period_ns:
            # It catches up after a delay, but by no more than a millisecond.
            due_ns = max(due_ns + period_ns, time.monotonic_ns() - 1_000_000)
            while time.monotonic_ns() < due_ns:
                pass
        os.write(sink, b"x")


def ring(threads: int, tokens: int, frames: int, passes_a_second: int = 0) -> None:
    """Threads pass tokens on. A single token stays on one CPU, and so never contends the GIL."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    if tokens == 1:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    links = [os.pipe() for _ in range(threads)]
    period_ns = passes_a_second and threads * 10**9 // passes_a_second
    for index, (_, sink) in enumerate(links):
        start(relay, frames - THREADING_FRAMES, links[index - 1][0], sink, period_ns)
    for _, sink in links[:: threads // tokens]:
        os.write(sink, b"x")


def write_forever() -> None:
    global operations
    null = os.open(os.devnull, os.O_WRONLY)
    while True:
        for _ in range(200):
            os.write(null, b"x")
        operations += 200


def compute_forever(nap_seconds: float) -> None:
    global operations
    while True:
        for _ in range(5000):
            pass
        operations += 1
        if nap_seconds:
            time.sleep(nap_seconds)


def descend(path: int, levels: int) -> None:
    if not levels:
        time.sleep(1e-5)
    elif path & 1:  # the same call on two lines, so that each path has its own stack
        descend(path >> 1, levels - 1)
    else:
        descend(path >> 1, levels - 1)


def wander_forever(stacks: int) -> None:
    while True:
        for path in range(stacks):
            descend(path, 13)


def writer() -> None:
    start(write_forever)


def computers(threads: int, nap_ms: int = 0) -> None:
    for _ in range(threads):
        start(compute_forever, nap_ms / 1000)


def parked(threads: int) -> None:
    for _ in range(threads):
        start(threading.Event().wait)


def wanderer(stacks: int) -> None:
    start(wander_forever, stacks)


def respond(environ: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    global operations
    body = json.dumps([{"id": row, "name": f"row {row}"} for row in range(50)]).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    operations += 1
    return [body]


def application(frames: int = 0) -> Callable[..., list[bytes]]:
    """What gunicorn's worker calls as it starts. Its threads get `frames` more frames."""
    run = threading.Thread.run

    def run_deep(thread: threading.Thread, left: int = frames) -> None:
        run_deep(thread, left - 1) if left > 1 else run(thread)

    start(report_progress)
    if frames:
        setattr(threading.Thread, "run", run_deep)  # noqa: B010
    return respond


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
    report_progress()
