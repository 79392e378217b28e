"""troubles.py NAME [ARGUMENT]: starts the function NAME, beside the idle threads of any service."""

import asyncio
import ctypes
import gc
import mmap
import multiprocessing
import os
import queue
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from protocol import listen, ready, say, spin


def background(job, *arguments, count=1):
    for _ in range(count):
        threading.Thread(target=job, args=arguments, daemon=True).start()


def forever(job, *arguments):
    while True:
        job(*arguments)


def on_cpu(index, job, *arguments):
    """For troubles that need two threads to run at once, which the scheduler does not promise."""
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[index]])
    job(*arguments)


def heartbeat():
    while True:
        time.sleep(0.2)


def supervise():
    threading.Event().wait()


def consume(jobs):
    while True:
        jobs.get()


def idle_threads():
    background(heartbeat)
    background(consume, queue.Queue(), count=2)
    background(supervise)
    background(socket.create_server(("127.0.0.1", 0)).accept)
    global parked_pool
    parked_pool = ThreadPoolExecutor(2)
    list(parked_pool.map(time.sleep, [0.01] * 2))


def nap():
    while True:
        time.sleep(0.001)


def nothing():
    pass


def fed_workers():
    """Consumers that take turns on one queue of each kind, fed by a producer that mostly sleeps."""

    def produce(jobs):
        while True:
            time.sleep(0.01)
            jobs.put(None)

    for jobs in (queue.Queue(), queue.SimpleQueue()):
        background(produce, jobs)
        background(consume, jobs, count=3)


def exhausted_pool():
    """Every worker waits for a connection, and the jobs that would return one queue behind them."""
    connections, workers = queue.Queue(), ThreadPoolExecutor(4)
    connections.put("connection")

    def checkout():
        return connections.get()

    def view():
        workers.submit(connections.put, checkout())

    gate = threading.Event()
    futures = [workers.submit(job) for job in [gate.wait] * 4 + [view] * 20]
    gate.set()
    background(futures[-1].result)


def load_batches(batches):
    while True:
        deadline = time.thread_time() + 0.03
        while time.thread_time() < deadline:
            sum(range(2000))
        batches.put("batch")


def train(batches):
    while True:
        batches.get()
        spin(0.002)


def trainer():
    batches = multiprocessing.get_context("fork").Queue(2)
    multiprocessing.get_context("fork").Process(target=load_batches, args=[batches]).start()
    background(train, batches)


def refresh_cache(lock, repaired):
    if repaired:
        time.sleep(0.1)
    with lock:
        if not repaired:
            time.sleep(0.1)


def read_cache(lock):
    with lock:
        pass
    time.sleep(0.005)


def slow_refresh(repaired=""):
    """One slow holder, behind which quick readers wake each other."""
    lock = threading.Lock()
    background(forever, lambda: (refresh_cache(lock, repaired), time.sleep(0.05)))
    background(forever, read_cache, lock, count=4)


def retry_later():
    time.sleep(0.1)


def ask_peer(ends=socket.socketpair()):  # noqa: B008
    threading.Timer(0.1, ends[1].send, [b"!"]).start()
    ends[0].recv(1)


def add_up(seconds=0.15):
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        sum(range(2000))


async def take_steps(sleep):
    while True:
        for step in (retry_later, ask_peer, add_up):
            step()
            await sleep(0.03)


def blocked_loop(library):
    module = __import__(library)
    if library == "gevent":

        def steps():
            while True:
                for step in (retry_later, ask_peer, add_up):
                    step()
                    module.sleep(0.03)

        background(lambda: module.spawn(steps).join())
    elif library == "trio":
        background(module.run, take_steps, module.sleep)
    else:
        background(module.run, take_steps(asyncio.sleep))


async def take_short_steps():
    while True:
        add_up(0.001)
        await asyncio.sleep(0)


def busy_loop():
    background(asyncio.run, take_short_steps())


def add_tasks():
    return [[[], [], []] for _ in range(100_000)]


def collector(repaired=""):
    global graph
    graph = [{"deps": [number]} for number in range(200_000)]
    if repaired:
        gc.freeze()
        gc.set_threshold(1_000_000)
    background(forever, add_tasks)


def fresh_buffer():
    bytearray(64 << 20)[::4096] = bytes(16 << 10)


def page_faults():
    PR_SET_THP_DISABLE = 41
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    background(forever, fresh_buffer)


def score(seconds):
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        sum(range(2000))


def fork_job():
    child = os.fork()
    if not child:
        threads = [threading.Thread(target=score, args=[0.008]) for _ in range(3)]
        for action in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                action(thread)
        os._exit(0)
    os.waitpid(child, 0)


def fork_per_job():
    background(forever, fork_job)


def tiny_interval():
    sys.setswitchinterval(1e-5)
    background(forever, score, 1)
    background(nap)


def changed_interval():
    """Changes the interval once the trace has begun, and exits."""
    sys.setswitchinterval(0.03)
    background(nap)
    score(0.5)
    os._exit(0)


def c_callbacks(library):
    ctypes.CDLL(library).start_decoders()


def write_rows(buffering):
    with open(os.devnull, "wb", buffering=buffering) as out:
        while True:
            sum(range(10_000))
            out.write(b"row done\n")


def retakes(repaired=""):
    background(on_cpu, 0, write_rows, 1 << 20 if repaired else 0)
    background(on_cpu, -1, nap)


def start_helper():
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    time.sleep(0.02)


def slow_fork():
    """Adds mappings until copying them takes 20 ms. Neighbours that are alike would be merged."""
    global ballast
    ballast, spent = [], 0
    while spent < 0.02 and len(ballast) < 60_000:
        for access in [mmap.PROT_READ, mmap.PROT_WRITE] * 2500:
            ballast.append(mmap.mmap(-1, 1, mmap.MAP_PRIVATE, access))
            if access == mmap.PROT_WRITE:
                ballast[-1][0] = 1
        before = time.thread_time()
        start_helper()
        spent = time.thread_time() - before
    background(on_cpu, 0, forever, start_helper)
    background(on_cpu, -1, nap, count=3)


def main(troubles):
    idle_threads()
    ready()
    troubles[sys.argv[1]](*sys.argv[2:])
    say("running")
    listen()


if __name__ == "__main__":
    main(globals())
