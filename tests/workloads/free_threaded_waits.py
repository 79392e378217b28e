"""Without a GIL, a thread waits for a collection, for an object, and for a threading.Lock."""

import gc
import threading
import time

from protocol import done, ready, run_queue_ns, spin, steal_meter

PAUSE = 0.2
truth = {}


def active_ns():
    return time.thread_time_ns() + run_queue_ns()


def timed(job, *arguments):
    """Notes how long the job slept, at the least."""
    stolen_ns = steal_meter()
    start_ns = time.monotonic_ns() - active_ns()
    job(*arguments)
    truth[job.__name__] = time.monotonic_ns() - active_ns() - start_ns - stolen_ns()


def beside(job, *arguments):
    thread = threading.Thread(name=job.__name__, target=timed, args=(job, *arguments))
    thread.start()
    return thread


def spin_until(condition):
    while not condition():
        pass


def stopped(running, collected):
    running.append(True)
    spin_until(lambda: collected)


def stop_the_world():
    running, collected = [], []
    thread = beside(stopped, running, collected)
    spin_until(lambda: running)
    gc.collect()
    collected.append(True)
    thread.join()


def locked_out(items):
    items.append(0)


def lock_an_object():
    """A list stays locked while it is sorted, for as long as the key function does not block."""
    items, go = [0], []

    def latecomer():
        spin_until(lambda: go)
        timed(locked_out, items)

    def slow_key(item):
        go.append(True)
        spin(PAUSE)

    thread = threading.Thread(target=latecomer)
    thread.start()
    items.sort(key=slow_key)
    thread.join()


def queued(lock):
    lock.acquire()


def hold_a_lock():
    lock = threading.Lock()
    with lock:
        thread = beside(queued, lock)
        time.sleep(PAUSE)
    thread.join()


gc.disable()
heap = [[] for _ in range(2_000_000)]
ready()
stop_the_world()
lock_an_object()
hold_a_lock()
done(**truth)
