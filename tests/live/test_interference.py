"""Profilers and signals that stop the target neither split, hide nor invent a wait."""

import json
import os
import signal
from functools import partial
from pathlib import Path

from support import installed
from support.child import wait_until
from support.outputs import only
from support.stops import assert_stop_is_no_wait
from support.truth import without_cpu_ns


def test_wait_that_py_spy_interrupts_is_one_wait(gilscope, workload, spawn, tmp_path):
    target = workload("one_hold.py", 1_000_000)
    samples = tmp_path / "samples"
    command = ["record", "--pid", target.pid, "--idle", "--format", "raw", "--output", samples]
    spy = spawn(installed.tool("py-spy"), *command)
    spy.read_line("py-spy>")
    stalls = gilscope.start("stalls", target, "--json", "--min", "200ms")
    report, truth = gilscope.hist(target)
    spy.stop()

    lines = [line for line in samples.read_text().splitlines() if ";hold (" in line]
    assert sum(int(line.split()[-1]) for line in lines) > 10, "py-spy stopped it during the hold"
    waiter = report.thread("waiter")
    # Its job and its readings of the run-queue time take the GIL eight times.
    assert waiter["gil_waits"] < 10
    others_ns = waiter["gil_wait_ns"] - waiter["gil_wait_max_ns"]
    assert others_ns < 0.05 * waiter["gil_wait_ns"] + without_cpu_ns(*truth.values())
    assert waiter["gil_wait_max_ns"] > truth["holder"]["hold_ns"] / 4
    entries = [json.loads(line) for line in stalls.stop().stdout.splitlines()]
    stall = only(each for each in entries if each["type"] == "stall" and not each["ongoing"])
    assert stall["cause"] == "hold"


def stop(target):
    os.kill(target.pid, signal.SIGSTOP)
    statuses = list(Path(f"/proc/{target.pid}/task").glob("*/status"))
    wait_until(lambda: all("State:\tT" in each.read_text() for each in statuses), "the stop")


def test_stopped_process_is_not_waiting(gilscope, workload):
    target = workload("endless_spinners.py", 2).get_going()
    resume = partial(os.kill, target.pid, signal.SIGCONT)
    assert_stop_is_no_wait(gilscope, target, partial(stop, target), resume, 1)


def test_process_that_was_stopped_before_attach(gilscope, workload):
    target = workload("endless_spinners.py", 2).get_going()
    stop(target)
    report = gilscope.run("hist", target, "--json", 0.1, 1).report()
    assert [thread["stopped_ns"] for thread in report.threads] == [report.window_ns] * 3
