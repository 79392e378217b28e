"""Checks what gilscope says of a contended process that is stopped for a while."""

import time

from .child import wait_until


def assert_stop_is_no_wait(gilscope, target, stop, resume, seconds):
    """`target` is endless_spinners.py with two threads. `stop` returns once it has stopped."""
    hist = gilscope.start("hist", target, "--json")
    recorder = gilscope.start("record", target, "--view", "gil-blame", "-o", "-")
    pacer = gilscope.start("hist", target, "--json", 0.1)

    def run_until(time_ns):
        wait_until(lambda: pacer.next_report()["start_ns"] > time_ns, "the next report")

    run_until(time.monotonic_ns())
    stop()
    stopped_ns = time.monotonic_ns()
    run_until(stopped_ns + seconds * 1e9)
    stop_ns = time.monotonic_ns() - stopped_ns
    resume()
    run_until(time.monotonic_ns())

    blame, report = recorder.stop().folded(), hist.stop().report()
    # The main thread was asleep, reading its input.
    assert all(thread["stopped_ns"] >= stop_ns for thread in report.threads)
    for name in ["spinner-0", "spinner-1"]:
        assert 0 < report.thread(name)["gil_wait_max_ns"] < stop_ns
    assert blame.weight("[blocked holding GIL]") * 1000 < stop_ns / 2
    assert 0 < blame.total() * 1000 <= 2 * (report.window_ns - stop_ns)
