"""For each kind of lock, `keeps_KIND` holds it while the thread KIND times its wait."""

import ctypes
import importlib
import importlib.machinery
import queue
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Callable, Dict

import protocol

lock, rlock, semaphore = threading.Lock(), threading.RLock(), threading.Semaphore()
condition = threading.Condition()
items: "queue.Queue[int]" = queue.Queue()
future: "Future[int]" = Future()
libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
Hold = Callable[[], None]


def keeps_lock(hold: Hold) -> None:
    with lock:
        hold()


def keeps_rlock(hold: Hold) -> None:
    with rlock:
        hold()


def keeps_semaphore(hold: Hold) -> None:
    with semaphore:
        hold()


def keeps_condition(hold: Hold) -> None:
    hold()
    with condition:
        notified.append(True)
        condition.notify()


def keeps_queue(hold: Hold) -> None:
    hold()
    items.put(1)


def keeps_future(hold: Hold) -> None:
    hold()
    future.set_result(1)


def keeps_mutex(hold: Hold) -> None:
    libc.pthread_mutex_lock(mutex)
    hold()
    libc.pthread_mutex_unlock(mutex)


def keeps_import(hold: Hold) -> None:
    sys.meta_path.append(SlowModule(hold))
    importlib.import_module("slow_module")


class SlowModule:
    def __init__(self, hold: Hold) -> None:
        self.hold = hold

    def find_spec(self, name: str, *_: Any) -> Any:
        return importlib.machinery.ModuleSpec(name, self) if name == "slow_module" else None

    def create_module(self, _: Any) -> None:
        return None

    def exec_module(self, _: Any) -> None:
        self.hold()


def wait_for_condition() -> None:
    with condition:
        condition.wait_for(lambda: notified)


notified: Any = []
WAITS: Dict[str, Callable[[], Any]] = {
    "lock": lock.acquire,
    "rlock": rlock.acquire,
    "semaphore": semaphore.acquire,
    "condition": wait_for_condition,
    "queue": items.get,
    "future": future.result,
    "mutex": lambda: libc.pthread_mutex_lock(mutex),
    "import": lambda: importlib.import_module("slow_module"),
}


def poll(condition: Callable[[], Any]) -> None:
    """An Event would be a lock wait too."""
    while not condition():
        time.sleep(0.005)


def stays_asleep(tid: Any) -> bool:
    """A thread that waits for the GIL wakes every 5 ms."""
    task = Path(f"/proc/self/task/{tid}")
    before = (task / "schedstat").read_text()
    time.sleep(0.02)
    asleep = "State:\tS" in (task / "status").read_text()
    return asleep and (task / "schedstat").read_text() == before


def pair(kind: str) -> Any:
    marks: Dict[str, int] = {}

    def hold() -> None:
        marks["held"] = time.monotonic_ns()
        poll(lambda: "wanted" in marks and stays_asleep(waiter.native_id))
        start_ns = time.monotonic_ns()
        time.sleep(0.3)
        marks["least_ns"] = time.monotonic_ns() - start_ns

    def want() -> Dict[str, int]:
        poll(lambda: "held" in marks)
        marks["wanted"] = time.monotonic_ns()
        WAITS[kind]()
        return {"least_ns": marks["least_ns"], "most_ns": time.monotonic_ns() - marks["wanted"]}

    waiter = protocol.Worker(kind, want)
    return protocol.Worker(f"{kind}-keeper", globals()[f"keeps_{kind}"], hold), waiter


protocol.run_workers(*(worker for kind in WAITS for worker in pair(kind)))
