"""Threads that contend for two locks without end, in both orders, and can never deadlock."""

import threading
import time

from protocol import listen, ready, say

first, second = threading.Lock(), threading.Lock()


def work(one: threading.Lock, other: threading.Lock) -> None:
    while True:
        with one:
            time.sleep(0.0002)
        with other:
            time.sleep(0.0002)


ready()
for order in [(first, second), (second, first)] * 3:
    threading.Thread(target=work, args=order, daemon=True).start()
say("running")
listen()
