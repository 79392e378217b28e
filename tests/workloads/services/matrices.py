"""matrices.py JOB PROCESSES THREADS: numpy workers that repeat JOB until the end."""

import multiprocessing
import sys
import threading

import numpy
from stopwatch import Timed


def multiply():
    matrix = numpy.ones((500, 500))
    while True:
        with Timed("multiply"):
            matrix @ matrix


def nudge():
    vector = numpy.ones(2000)
    while True:
        with Timed("nudge"):
            for _ in range(2000):
                vector += 1


def work(job, threads):
    for _ in range(threads - 1):
        threading.Thread(target=globals()[job], daemon=True).start()
    globals()[job]()


if __name__ == "__main__":
    job, processes, threads = sys.argv[1], *map(int, sys.argv[2:])
    for _ in range(processes):
        multiprocessing.get_context("spawn").Process(target=work, args=[job, threads]).start()
