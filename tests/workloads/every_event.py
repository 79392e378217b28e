"""A little of all that a recording holds: it fights for the GIL and for a lock, blocks an event
loop, reads a socket, collects garbage, and starts and ends a thread and a process."""

import asyncio
import ctypes
import gc
import socket
import subprocess
import threading
import time

from protocol import Worker, run_workers, spin

lock = threading.Lock()
near, far = socket.socketpair()


def hog():
    spin(0.15)
    ctypes.PyDLL(None).usleep(120_000)  # asleep with the GIL
    gc.collect()
    spin(0.15)


def keep_lock():
    for _ in range(10):
        with lock:
            time.sleep(0.05)
        time.sleep(0.001)


def read_reply():
    replier = threading.Timer(0.2, far.send, [b"!"])
    replier.start()
    near.recv(1)
    replier.join()
    subprocess.run(["sleep", "0.1"], check=True)


async def block_loop():
    for _ in range(4):
        time.sleep(0.15)
        await asyncio.sleep(0.15)


async def tick():
    for _ in range(50):
        await asyncio.sleep(0.01)


async def serve():
    await asyncio.gather(block_loop(), tick())


run_workers(
    Worker("hog", hog),
    Worker("rival", spin, 0.3),
    Worker("keeper-0", keep_lock),
    Worker("keeper-1", keep_lock),
    Worker("client", read_reply),
    Worker("loop", lambda: asyncio.run(serve())),
)
