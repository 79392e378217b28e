"""frameworks.py NAME: runs crunch() without end, in the way that a framework would."""

import sys

if sys.argv[1] == "gevent":
    import gevent.monkey

    gevent.monkey.patch_all(thread=False)

import asyncio
import functools
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

from protocol import ready, say


def crunch(size=1_000_000):
    total = 0
    for number in range(size):
        total += number
    return total


def with_asyncio():
    async def serve():
        while True:
            await asyncio.sleep(0.001)

    async def offload():
        executor = ThreadPoolExecutor(1, "asyncio")  # a second thread would be a rival too
        while True:
            await asyncio.get_running_loop().run_in_executor(executor, crunch)

    async def main():
        say("running")
        await asyncio.gather(serve(), offload())

    asyncio.run(main())


def with_gevent():
    def repeat(job):
        while True:
            job()
            time.sleep(0.001)

    say("running")
    short_step = functools.partial(crunch, 100_000)  # 20 ms would block the loop
    gevent.joinall([gevent.spawn(repeat, job) for job in (short_step, short_step, tuple)])


def crunch_in_threads(threads):
    """Outlasts a trace: a thread that kept starting new ones would be in a convoy behind them."""
    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(crunch, [300_000_000] * threads))


def with_multiprocessing():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        say("running", workers=[child.pid for child in multiprocessing.active_children()])
        while True:
            pool.map(crunch_in_threads, [2] * 20, 1)


def with_dask():
    import dask

    tasks = [dask.delayed(crunch)(1_000_000 + index) for index in range(16)]
    say("running")
    while True:
        dask.compute(*tasks, scheduler="threads", num_workers=4)


def with_distributed():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=4,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        local_directory=sys.argv[2],
    )
    with Client(cluster) as client:
        client.submit(crunch, 1).result()
        say("running")
        while True:
            client.gather(client.map(crunch, [3_000_000] * 16, pure=False))


ready()
globals()[f"with_{sys.argv[1]}"]()
