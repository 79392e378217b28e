"""A server that never repeats itself: each worker lives for half a second, runs only code that was
generated for it, and stalls its threads once."""

import ctypes
import itertools
import os
import queue
import threading
import time

from protocol import ready, say, spin

WORKER_SECONDS = 0.5


def handle(requests):
    for handler in iter(requests.get, None):
        handler()


def generate(name):
    scope = {"spin": spin, "time": time}
    source = f"def {name}():\n    spin(0.0005)\n    time.sleep(0.001)"
    exec(compile(source, f"<{name}>", "exec"), scope)
    return scope[name]


def work(generation):
    requests = queue.Queue(8)
    threads = [threading.Thread(target=handle, args=[requests]) for _ in range(4)]
    for thread in threads:
        thread.start()
    end = time.monotonic() + WORKER_SECONDS
    for number in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        requests.put(generate(f"view_{generation}_{number}"))
    ctypes.PyDLL(None).usleep(100_000)
    for _ in threads:
        requests.put(None)
    for thread in threads:
        thread.join()


def serve():
    for generation in itertools.count():
        if not os.fork():
            work(generation)
            os._exit(0)
        os.wait()


ready()
say("running")
serve()
