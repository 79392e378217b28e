"""A master that replaces its one worker at each line it reads, as gunicorn's max_requests does."""

import os
import signal

from protocol import listen, say


def start_worker() -> int:
    pid = os.fork()
    while not pid:
        signal.pause()
    return pid


worker = start_worker()
say("ready")
while listen():
    os.kill(worker, signal.SIGKILL)
    os.waitpid(worker, 0)
    worker = start_worker()
    say("replaced")
