"""Threads that block for good, in deadlocks and in waits that only look like one.

lock_knots.py [KNOT...]: all the knots by default. The facts give each thread's id, the thread that
it should be seen waiting for (`holders`), and the true cycles.
"""

import contextlib
import ctypes
import importlib
import importlib.util
import sys
import threading
import time
from functools import partial
from typing import Callable, ContextManager, Iterator, List, Optional

from protocol import done, ready

Lock = ContextManager[object]
libc = ctypes.CDLL(None)
tids, holders, cycles = {}, {}, []
arrived = threading.Semaphore(0)


def park() -> None:
    time.sleep(3600)


def start(
    name: str, job: Callable[..., object], *arguments: object, holder: Optional[str] = None
) -> threading.Thread:
    """Returns once the job has called arrived.release(), having taken its first lock."""
    thread = threading.Thread(target=job, args=arguments, name=name, daemon=True)
    thread.start()
    tids[name], holders[name] = thread.native_id, holder
    arrived.acquire()
    return thread


def arrive() -> None:
    arrived.release()


def nest(first: Lock, second: Lock, gate: threading.Event) -> None:
    with first:
        arrive()
        gate.wait()
        with second:
            park()


def hold(lock: Lock, then: Callable[[], object] = park) -> None:
    with lock:
        arrive()
        then()


def want(lock: Lock) -> None:
    arrive()
    with lock:
        park()


def ring(name: str, locks: List[Lock]) -> None:
    names = [f"{name}-{i}" for i in range(len(locks))]
    gate = threading.Event()
    for i, lock in enumerate(locks):
        after = (i + 1) % len(locks)
        start(names[i], nest, lock, locks[after], gate, holder=names[after])
    gate.set()
    cycles.append(names)


class Mutex:
    """A recursive one, since musl records no other kind's owner."""

    def __init__(self) -> None:
        self.memory, attributes = (ctypes.c_long * 8)(), ctypes.c_long()
        libc.pthread_mutexattr_settype(ctypes.byref(attributes), 1)
        libc.pthread_mutex_init(self.memory, ctypes.byref(attributes))

    def __enter__(self) -> None:
        libc.pthread_mutex_lock(self.memory)

    def __exit__(self, *error: object) -> None:
        libc.pthread_mutex_unlock(self.memory)


class Wrapped:
    def __init__(self) -> None:
        self.lock = threading.Lock()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with self.lock:
            yield


def opposite_order() -> None:
    locks = [threading.Lock(), threading.Lock()]
    ring("plain", locks)
    start("behind", want, locks[0], holder="plain-0")


def every_kind() -> None:
    wrapped, gate = Wrapped(), threading.Event()
    ring("kinds", [threading.RLock(), threading.Condition(threading.Lock()), Mutex()])
    start("wrapped", nest, wrapped.locked(), wrapped.locked(), gate, holder="wrapped")
    gate.set()
    cycles.append(["wrapped"])


def own_lock() -> None:
    lock = threading.Lock()

    def again() -> None:
        try:
            raise ValueError
        except ValueError:
            [lock.acquire() for _ in range(1)]

    start("own", hold, lock, again, holder="own")
    cycles.append(["own"])


def join_under_lock() -> None:
    lock, threads, gate = threading.Lock(), [], threading.Event()
    start("joiner", hold, lock, lambda: gate.wait() and threads[0].join(), holder="joined")
    threads.append(start("joined", want, lock, holder="joiner"))
    gate.set()
    cycles.append(["joiner", "joined"])


def time_out() -> None:
    first, second, gate = threading.Lock(), threading.Lock(), threading.Event()
    start(
        "timed", hold, first, lambda: gate.wait() and second.acquire(timeout=3600), holder="untimed"
    )
    start("untimed", nest, second, first, gate, holder="timed")
    gate.set()


def stale_slot() -> None:
    """`left` has been in a block on `first`, deeper than any since, which `keeper` now has."""
    first, second, other = threading.Lock(), threading.Lock(), threading.Lock()
    gate = threading.Event()

    def left() -> None:
        with second:
            with other, threading.Lock(), threading.Lock(), threading.Lock(), first:
                pass
            arrive()
            gate.wait()
            first.acquire()

    start("left", left)
    start("keeper", lambda: first.acquire() and (arrive(), park()))
    start("after-left", want, other if other.acquire() else None)
    gate.set()


def condition_wait() -> None:
    """Condition.wait() gives up the lock inside the block, and a notified waiter wants it back."""
    lock = threading.Lock()
    condition = threading.Condition(lock)
    start("notified", hold, lock, condition.wait, holder="notifier")
    start("unnotified", hold, condition, condition.wait)
    start("notifier", hold, condition, lambda: (condition.notify(), park()))


def released_by_hand() -> None:
    lock, gate = threading.Lock(), threading.Event()

    def lend() -> None:
        with lock:
            lock.release()
            arrive()
            gate.wait()
            lock.acquire()

    start("lender", lend)
    lock.acquire()
    gate.set()


def signal_lock() -> None:
    """A Lock as a signal: some other thread is meant to release it."""
    lock = threading.Lock()
    start("signalled", lambda: lock.acquire() and (arrive(), lock.acquire()))


def abandoned() -> threading.Thread:
    lock, gate = threading.RLock(), threading.Event()
    owner = start("owner", lambda: lock.acquire() and (arrive(), gate.wait()))
    start("orphan", want, lock)
    gate.set()
    return owner


def imports() -> None:
    """One thread is in a module's body, and another in a finder. Nothing imports after this."""
    lock, gate = threading.Lock(), threading.Event()

    class Finder:
        def find_spec(self, name: str, *_: object) -> object:
            if name == "slow_to_find":
                arrive()
                park()
            return importlib.util.spec_from_loader(name, self) if name == "knotted" else None

        def create_module(self, spec: object) -> None:
            return None

        def exec_module(self, module: object) -> None:
            want(lock)

    sys.meta_path.insert(0, Finder())
    load = importlib.import_module
    start("second-importer", hold, lock, lambda: gate.wait() and load("knotted"), holder="importer")
    start("importer", load, "knotted", holder="second-importer")
    gate.set()
    cycles.append(["second-importer", "importer"])
    top = partial(top_function, tids["second-importer"])
    while top() != "acquire":
        time.sleep(0.001)
    start("finder", load, "slow_to_find")
    start("late-importer", lambda: (arrive(), load("other")), holder="finder")


def top_function(tid: int) -> str:
    ident = next(each.ident for each in threading.enumerate() if each.native_id == tid)
    return sys._current_frames()[ident].f_code.co_name


KNOTS = [
    opposite_order,
    every_kind,
    own_lock,
    join_under_lock,
    time_out,
    stale_slot,
    condition_wait,
    released_by_hand,
    signal_lock,
    imports,
    abandoned,  # last, so that no new thread takes over the owner's identity
]
for knot in KNOTS:
    if knot.__name__ in sys.argv[1:] or not sys.argv[1:]:
        ending = knot()
        if ending:
            ending.join()
            del tids[ending.name], holders[ending.name]
ready(tids=tids, holders=holders, cycles=cycles)
done()
