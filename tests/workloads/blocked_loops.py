"""An event loop whose steps block and compute, beside code that only looks as if it did.

usage: blocked_loops.py asyncio|uvloop|trio|gevent
"""

import contextvars
import functools
import sys
import threading
import time
from typing import Any, Callable, Dict, List

import protocol

STEP_SECONDS = 0.12
steps: Dict[str, List[int]] = {}


def timed(step: Callable[[], None]) -> None:
    start_ns = time.monotonic_ns()
    step()
    steps.setdefault(step.__name__, []).append(time.monotonic_ns() - start_ns)


def blocks() -> None:
    time.sleep(STEP_SECONDS)


def computes() -> None:
    protocol.spin(STEP_SECONDS)


def naps_often() -> None:
    for _ in range(100):
        time.sleep(STEP_SECONDS / 100)


def short_step() -> None:
    protocol.spin(0.001)


def in_worker() -> None:
    time.sleep(STEP_SECONDS)
    protocol.spin(STEP_SECONDS / 2)


def plain_callback() -> None:
    time.sleep(STEP_SECONDS)


FAULTS = [blocks, computes, naps_often]


async def serve(sleep: Any, to_thread: Any) -> None:
    for fault in FAULTS:
        await sleep(0.01)
        timed(fault)
    for _ in range(120):
        await sleep(0)
        short_step()
    await sleep(STEP_SECONDS)
    await to_thread(in_worker)


async def serve_asyncio() -> None:
    import asyncio

    loop = asyncio.get_running_loop()
    in_context = functools.partial(loop.run_in_executor, None, contextvars.copy_context().run)
    await serve(asyncio.sleep, in_context)
    loop.call_soon(timed, plain_callback)
    await asyncio.sleep(0.01)
    await asyncio.sleep(0.01)


def serve_gevent(gevent: Any) -> None:
    for fault in FAULTS:
        gevent.sleep(0.01)
        timed(fault)
    for _ in range(120):
        gevent.sleep(0)
        short_step()
    gevent.sleep(STEP_SECONDS)
    gevent.get_hub().threadpool.apply(in_worker)


def run(name: str, library: Any) -> None:
    if name == "gevent":
        library.spawn(serve_gevent, library).get()
    elif name == "trio":
        library.run(serve, library.sleep, library.to_thread.run_sync)
    else:
        library.run(serve_asyncio())


if __name__ == "__main__":
    library = __import__(sys.argv[1])
    done = threading.Event()
    threading.Thread(target=contextvars.Context().run, args=[done.wait], daemon=True).start()
    protocol.ready()
    run(sys.argv[1], library)
    protocol.say("done", **steps)
    protocol.listen()
