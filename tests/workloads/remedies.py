"""remedies.py FAULT REMEDY [ARGUMENT]: a fault, as it is with "none", or with a remedy applied."""

import asyncio
import contextlib
import ctypes
import hashlib
import json
import os
import queue
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

from troubles import add_up, background, forever, main, nap

NUMBERS = json.dumps([1.5e-300] * 400)


def repeat_in_process(job, *arguments):
    pool = ProcessPoolExecutor(1, get_context("fork"))
    pool.submit(int).result()
    background(forever, lambda: pool.submit(job, *arguments).result())


def parse(pieces):
    for text in pieces:
        json.loads(text)
    time.sleep(0.02)


def long_call(remedy):
    if remedy == "pieces":
        background(forever, parse, [NUMBERS] * 1000)
    else:
        whole = [f"[{','.join([NUMBERS] * 1000)}]"]
        if remedy == "process":
            repeat_in_process(parse, whole)
        else:
            background(forever, parse, whole)
    background(nap)


def blocking_call(remedy):
    libc = (ctypes.CDLL if remedy == "release" else ctypes.PyDLL)(None)
    background(forever, lambda: (libc.usleep(60_000), time.sleep(0.02)))
    background(nap)


def computing_thread(remedy):
    if remedy == "interval":
        sys.setswitchinterval(0.0005)
    if remedy == "process":
        repeat_in_process(add_up)
    else:
        background(forever, add_up)
    background(nap)


def c_callbacks(remedy, path):
    library = ctypes.CDLL(path)
    ctypes.c_bool.in_dll(library, "computes_with_gil").value = remedy == "none"
    library.start_decoders()


def transfer(first, second, both_began):
    with first:
        with contextlib.suppress(threading.BrokenBarrierError):
            both_began.wait(0.05)
        with second:
            pass


def opposite_order(remedy):
    locks, both_began = [threading.Lock(), threading.Lock()], threading.Barrier(2)
    for order in (locks, locks if remedy == "order" else locks[::-1]):
        background(transfer, *order, both_began)


def exhausted_pool(remedy):
    connections, workers, gate = queue.Queue(), ThreadPoolExecutor(4), threading.Event()
    connections.put("connection")

    def checkout():
        return connections.get()

    def view():
        if remedy == "inline":
            connections.put(checkout())
        else:
            workers.submit(connections.put, checkout())

    futures = [workers.submit(job) for job in [gate.wait] * 4 + [view] * 20]
    gate.set()
    background(futures[-1].result)


def sign(lock, data, remedy):
    if remedy == "outside":
        hashlib.sha256(data).digest()
    with lock:
        if remedy == "none":
            hashlib.sha256(data).digest()


def computing_under_lock(remedy):
    background(forever, sign, threading.Lock(), bytes(16 << 20), remedy, count=2)


class SlowFinder:
    """Takes long to fail, as an optional package with a missing library does."""

    def find_spec(self, name, *_):
        return name == "speedups" and time.sleep(0.02) or None


def handle(failed):
    if not failed:
        with contextlib.suppress(ImportError):
            import speedups  # noqa: F401
    time.sleep(0.005)


def failing_import(remedy):
    sys.meta_path.append(SlowFinder())
    handle(False)
    background(forever, handle, remedy == "remember", count=4)


async def back_off(remedy):
    while True:
        await asyncio.sleep(0.1) if remedy == "await" else time.sleep(0.1)
        await asyncio.sleep(0.02)


async def crunch(remedy):
    while True:
        for _ in range(100):
            add_up(0.001)
            if remedy == "yield":
                await asyncio.sleep(0)
        await asyncio.sleep(0.05)


def sleeping_coroutine(remedy):
    background(asyncio.run, back_off(remedy))


def computing_coroutine(remedy):
    background(asyncio.run, crunch(remedy))


def run_greenlet(step):
    import gevent

    background(lambda: gevent.spawn(forever, lambda: (step(), gevent.sleep(0.03))).join())


def sleeping_greenlet(remedy):
    import gevent.monkey

    if remedy == "patch":
        gevent.monkey.patch_time()
    run_greenlet(lambda: time.sleep(0.1))


def computing_greenlet(remedy):
    import gevent

    def step():
        for _ in range(100):
            add_up(0.001)
            if remedy == "yield":
                gevent.idle()

    run_greenlet(step)


def hashing(remedy, threads=2):
    background(forever, lambda data: hashlib.sha256(data).digest(), bytes(4 << 20), count=threads)


def one_cpu(remedy):
    if remedy == "none":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    hashing(remedy)


def one_thread(remedy):
    hashing(remedy, 1)


def many_threads(remedy):
    cpus = len(os.sched_getaffinity(0))
    hashing(remedy, cpus if remedy == "fewer" else 4 * cpus)


main(globals())
