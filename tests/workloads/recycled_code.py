"""Compiles, runs and frees functions in a loop. Each sleeps under a caller that gives it away.

usage: recycled_code.py COUNT
"""

import resource
import sys
import time

import protocol


def even(job):
    job()


def odd(job):
    job()


def sleeps():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def run(number):
    scope = {"sleep": time.sleep}
    blank_lines = "\n" * (number % 2)
    exec(f"def job_{number:04}():\n{blank_lines}    sleep(0.001)", scope)
    job = scope.pop(f"job_{number:04}")
    before = sleeps()
    # A thread that loses its CPU until the timer is due never sleeps.
    while sleeps() == before:
        (odd if number % 2 else even)(job)
    return id(job.__code__)


protocol.ready()
protocol.done(addresses=len({run(number) for number in range(int(sys.argv[1]))}))
