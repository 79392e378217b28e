import threading
import time

from stopwatch import Timed

stock_lock = threading.Lock()


def ask_warehouse():
    time.sleep(0.04)


def check_stock(repaired):
    if repaired:
        ask_warehouse()
    with Timed("stock_call"), stock_lock, Timed("stock_held"):
        if not repaired:
            ask_warehouse()
