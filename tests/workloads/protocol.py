"""The workload's end of its conversation with a test. Runs on Python 3.8 and later.

    workload: ready {facts}    set up and idle, so the test can attach
    test:     go
    workload: done {truth}     what its own clocks saw

The workload then stays alive until its standard input closes.
"""

import json
import os
import sys
import threading
import time


def say(word, **facts):
    print(word, json.dumps(facts), flush=True)


def listen():
    """Blocks until the test sends a line. Exits if the test has gone."""
    return sys.stdin.readline().strip() or sys.exit()


def ready(**facts):
    say("ready", pid=os.getpid(), **facts)
    listen()


def done(**truth):
    say("done", **truth)
    sys.stdin.read()


def spin(seconds):
    """Burns this much of the thread's CPU time, and drops the GIL only when asked to."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(200):
            pass


def run_queue_ns():
    """How long the kernel says that this thread has waited for a CPU."""
    # This drops the GIL three times. open() would do so more often, and each can add a wait.
    schedstat = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    text = os.read(schedstat, 100)
    os.close(schedstat)
    return int(text.split()[1])


def steal_meter():
    """Returns a function that gives the most that a hypervisor can have stolen since this call.

    A thread's CPU clock and run-queue time both skip stolen time, so it looks like sleep. The
    kernel publishes only the machine's total, rounded down to a tick.
    """

    def ticks():
        with open("/proc/stat") as stat:
            return int(stat.readline().split()[8])

    def stolen_ns():
        now = ticks()
        return (now - start + 1) * 1_000_000_000 // os.sysconf("SC_CLK_TCK") if now else 0

    start = ticks()
    return stolen_ns


class Worker(threading.Thread):
    """A thread that is parked before and after its job, and times the job.

    A dictionary that the job returns is added to `truth`.
    """

    def __init__(self, name, job, *arguments):
        super().__init__(name=name, daemon=True)
        self.job, self.arguments = job, arguments
        self.released, self.finished = threading.Event(), threading.Event()
        self.start()

    def run(self):
        self.released.wait()
        queued_ns = run_queue_ns()
        start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
        result = self.job(*self.arguments)
        self.truth = {
            "tid": self.native_id,
            "start_ns": start_ns,
            "wall_ns": time.monotonic_ns() - start_ns,
            "cpu_ns": time.thread_time_ns() - cpu_ns,
            "run_queue_ns": run_queue_ns() - queued_ns,
            **(result if isinstance(result, dict) else {}),
        }
        self.finished.set()
        threading.Event().wait()


def run_workers(*workers):
    """The whole conversation. Facts and truth are keyed by the workers' names."""
    ready(**{worker.name: worker.native_id for worker in workers})
    stolen_ns, released_ns = steal_meter(), time.monotonic_ns()
    for worker in workers:
        worker.released.set()
    for worker in workers:
        worker.finished.wait()
    shared = {"released_ns": released_ns, "stolen_ns": stolen_ns()}
    done(**{worker.name: dict(worker.truth, **shared) for worker in workers})
