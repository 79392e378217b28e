"""A FastAPI service with four ordinary faults. With ?repaired=1, each endpoint has its remedy."""

import asyncio
import gc
import logging
import logging.handlers
import multiprocessing
import os
import queue
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from fastapi import Depends, FastAPI
from sqlalchemy import create_engine, text
from sqlalchemy.orm import Session
from stopwatch import Timed

app = FastAPI()
small_pool, large_pool = (
    create_engine(os.environ["DATABASE"], pool_size=size, max_overflow=0) for size in (2, 16)
)


class AuditHandler(logging.Handler):
    def emit(self, record):
        with Timed("emit"):
            time.sleep(0.02)


direct_log, queued_log = logging.Logger("direct"), logging.Logger("queued")
direct_log.addHandler(AuditHandler())
records = queue.Queue()
queued_log.addHandler(logging.handlers.QueueHandler(records))
logging.handlers.QueueListener(records, AuditHandler()).start()


def heartbeat():
    while True:
        time.sleep(0.25)


threading.Thread(target=heartbeat, daemon=True).start()


def open_session(repaired: bool = False):
    with Session(large_pool if repaired else small_pool) as session:
        yield session


@app.get("/pid")
async def pid():
    return os.getpid()


@app.get("/order")
def get_order(session: Session = Depends(open_session)):  # noqa: B008
    with Timed("checkout"):
        session.connection()
    session.execute(text("select pg_sleep(0.04)"))


@app.get("/audit")
def audit(repaired: bool = False):
    with Timed("log"):
        (queued_log if repaired else direct_log).warning("order seen")


def fetch_rate():
    with Timed("fetch_rate"):
        time.sleep(0.08)


@app.get("/quote")
async def quote(repaired: bool = False):
    if repaired:
        await asyncio.to_thread(fetch_rate)
    else:
        fetch_rate()


@dataclass
class Line:
    price: int
    count: int


def add_up(seconds):
    with Timed("add_up"):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(Line(number, 2).price for number in range(500))


processes = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))


@app.get("/invoice")
async def invoice(repaired: bool = False):
    if repaired:
        await asyncio.get_running_loop().run_in_executor(processes, add_up, 0.1)
    else:
        add_up(0.1)


# One full collection of all that was imported can be a finding in a short trace.
gc.freeze()
