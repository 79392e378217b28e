"""Two subinterpreters with their own GILs: one runs two threads, the other one. Needs 3.12."""

import os
import sys

from protocol import Worker, run_workers

if sys.version_info >= (3, 13):
    import _interpreters as interpreters
else:
    import _xxsubinterpreters as interpreters

SET_UP = f"""
import sys, threading, time
sys.path.insert(0, {os.path.dirname(os.path.abspath(__file__))!r})
from contention import contend, rival
from protocol import say, spin

# Workers are daemons, which a subinterpreter refuses.
threading._daemon_threads_allowed = lambda: True

def alone():
    rival([time.monotonic() + 0.3], 0.3)
"""


def run(interpreter, code):
    failure = interpreters.run_string(interpreter, code)
    assert not failure, failure


def create():
    interpreter = interpreters.create()
    run(interpreter, SET_UP)
    return interpreter


if __name__ == "__main__":
    host = Worker("host", run, create(), "say('contended', **contend(seconds=0.3))")
    run_workers(host, Worker("loner", run, create(), "alone()"))
