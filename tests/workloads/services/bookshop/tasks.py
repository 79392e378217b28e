"""Each task repeats its work without end."""

import gc
import os
import textwrap
import time

from celery import Celery
from stopwatch import Timed

from . import work

folder = os.environ["BROKER"]
app = Celery("bookshop", broker="filesystem://")
app.conf.broker_transport_options = {
    "data_folder_in": folder,
    "data_folder_out": folder,
    "control_folder": f"{folder}-control",
    "polling_interval": 1,
}
CATALOGUE = "A long title of a book. " * 50


@app.task
def export_catalogue():
    while True:
        with Timed("export_catalogue"):
            end = time.thread_time() + 0.05
            while time.thread_time() < end:
                textwrap.fill(CATALOGUE)


@app.task
def restock(repaired):
    while True:
        work.check_stock(repaired)
        time.sleep(0.001)


# One full collection of all that was imported can be a finding in a short trace.
gc.freeze()
