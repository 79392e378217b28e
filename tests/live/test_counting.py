"""Thread states and histogram counts. Parsing a Report already checks that the states add up."""

import os
import re
from itertools import pairwise
from pathlib import Path

from pytest import approx

from support.outputs import count_from, only

MS = 1_000_000


def trace_between_idle_moments(gilscope, target, *arguments):
    """The kernel's own figures are exact only while the threads stand still."""
    before = target.wait_idle()
    tracer = gilscope.start("hist", target, "--json", *arguments)
    truth = target.run()
    after = target.wait_idle()
    return tracer.stop(), truth, before, after


def test_blocked_threads_are_clipped_to_the_window(gilscope, workload):
    target = workload("ticker.py", 1, 0.05, 0)
    target.wait_idle()
    tracer = gilscope.start("hist", target, "--json")
    ticker = target.run()["ticker"]
    target.wait_idle()
    report = tracer.stop().report()

    assert report.thread("bystander")["sleep_ns"] == report.window_ns
    blocked_midway = report.thread(ticker["tid"])
    assert blocked_midway["wall_ns"] == report.window_ns
    # Between its release and its start, the thread sleeps for as long as its CPU takes to wake.
    awake_ns = report.window_ns - blocked_midway["sleep_ns"]
    job_ns = ticker["start_ns"] + ticker["wall_ns"] - ticker["released_ns"]
    untimed_ns = 2 * MS + blocked_midway["run_queue_ns"] + blocked_midway["gil_wait_ns"]
    assert ticker["cpu_ns"] <= awake_ns <= job_ns + untimed_ns


def test_thread_born_and_gone_within_the_window(gilscope, workload):
    report, truth = gilscope.hist(workload("passing_thread.py"))
    visitor = report.thread(truth["tid"])
    assert visitor["exited"]
    assert visitor["on_cpu_ns"] == approx(truth["cpu_ns"], rel=0.03)
    longest_life_ns = report["end_ns"] - truth["before_birth_ns"] - 50 * MS
    assert truth["wall_ns"] <= visitor["wall_ns"] < longest_life_ns


def test_spinner_fills_every_report(gilscope, workload):
    target = workload("endless_spinners.py", 1).get_going()
    reports = gilscope.run("hist", target, "--json", 0.25, 5).reports()
    assert len(reports) == 5
    assert all(earlier["end_ns"] == later["start_ns"] for earlier, later in pairwise(reports))
    for report in reports:
        spinner = report.thread("spinner-0")
        assert spinner["wall_ns"] == report.window_ns
        assert spinner["on_cpu_ns"] + spinner["run_queue_ns"] == approx(report.window_ns, rel=0.01)
        assert spinner["on_cpu_ns"] > 0


def test_slices_that_end_in_a_sleep_are_counted(gilscope, workload):
    target = workload("ticker.py", 500, 0.001, 0.005)
    tracer, truth, before, after = trace_between_idle_moments(gilscope, target, "-L")
    report, tid = tracer.report(), truth["ticker"]["tid"]
    slices = after[tid].slices - before[tid].slices
    assert slices >= 500
    assert report.histogram("on_cpu", tid=tid)["count"] == slices
    # The sleep that began before the attach has no known length.
    assert report.histogram("off_cpu", tid=tid)["count"] == slices - 1
    assert report.thread(tid)["on_cpu_ns"] == approx(truth["ticker"]["cpu_ns"], rel=0.03)


def test_thread_that_only_sleeps_matches_its_cpu_clock(gilscope, workload):
    target = workload("ticker.py", 500, 0, 0.001)
    tracer, truth, before, after = trace_between_idle_moments(gilscope, target)
    tid = truth["ticker"]["tid"]
    cpu_ns = after[tid].cpu_ns - before[tid].cpu_ns
    assert tracer.report().thread(tid)["on_cpu_ns"] == approx(cpu_ns, rel=0.03)


def test_sleeps_land_in_their_bucket(gilscope, workload):
    target = workload("ticker.py", 20, 0, 0.1)
    tracer, truth, _, _ = trace_between_idle_moments(gilscope, target, "-O", "-L")
    report, ticker = tracer.report(), truth["ticker"]
    low_ns, next_ns = 65_536_000, 131_072_000
    histogram = report.histogram("off_cpu", tid=ticker["tid"])
    in_bucket = count_from(histogram, low_ns) - count_from(histogram, next_ns)
    assert in_bucket == sum(low_ns <= length < next_ns for length in ticker["sleeps_ns"]) > 10


def test_threads_sharing_a_cpu_wait_in_the_run_queue(gilscope, workload):
    one_cpu = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    workload("endless_spinners.py", 1, under=one_cpu).get_going()
    report, truth = gilscope.hist(workload("spinners.py", 1, 0.5, under=one_cpu), "-R", "-L")
    spinner = truth["spinner-0"]
    thread = report.thread(spinner["tid"])
    # The thread cannot time its own wake-up, nor what follows its last look at the clock.
    untimed_ns = report["end_ns"] - spinner["released_ns"] - spinner["wall_ns"]
    queued_ns = spinner["wall_ns"] - spinner["cpu_ns"]
    assert queued_ns > 0.1 * spinner["wall_ns"]
    assert 0.97 * queued_ns <= thread["run_queue_ns"] <= 1.03 * queued_ns + untimed_ns
    total_ns = report.histogram("run_queue", tid=spinner["tid"])["total_ns"]
    assert 0.97 * spinner["run_queue_ns"] <= total_ns <= 1.03 * queued_ns + untimed_ns


def test_no_interval_outlasts_the_window(gilscope, spawn):
    target = spawn("cat")
    for _ in range(10):
        tracer = gilscope.start("hist", "-p", target.pid, "--json", "-O")
        for _ in range(2):
            target.send("wake up")
            target.read_line()
            target.wait_idle()
        report = tracer.stop().report()
        histogram = report.histogram("off_cpu")
        assert histogram["count"] >= 1
        assert histogram["total_ns"] <= report.window_ns
        assert count_from(histogram, report.window_ns) == 0


def peak_memory_kb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_busy_thread_appears_after_50000_short_ones(gilscope, workload, compile_c):
    target = workload(compile_c("thread_churn.c"))
    tracer = gilscope.start("hist", target, "--json")
    target.send(10_000)
    target.truth()
    early_peak_kb = peak_memory_kb(tracer)
    target.send(40_000)
    busy = target.truth()
    assert peak_memory_kb(tracer) - early_peak_kb < 2048
    report = tracer.stop().report()

    survivor = only(t for t in report.threads if t["tid"] == busy["tid"] and not t["exited"])
    assert survivor["on_cpu_ns"] == approx(busy["cpu_ns"], rel=0.03)
    exited = sum(max(thread["folded"], 1) for thread in report.threads if thread["exited"])
    assert 0 <= 50_000 - exited <= sum(report["lost"].values())


def test_periodic_reports_add_up_to_the_whole_run(gilscope, workload, source):
    target = workload("request_reply.py", 2, 10_000)
    target.wait_idle()
    whole_tracer = gilscope.start("hist", target, "--json", *source)
    tracer, truth, before, after = trace_between_idle_moments(gilscope, target, *source, 0.02)
    parts, whole = tracer.reports(), whole_tracer.stop().report()

    def count_in_parts(kind):
        return sum(part.histogram(kind)["count"] for part in parts)

    assert sum(part.histogram("on_cpu")["count"] > 0 for part in parts) > 1
    assert whole["lost"] == {}
    # Time that is being stolen as a window ends passes for CPU time, until the next corrects it.
    assert {reason for part in parts for reason in part["lost"]} <= {"state_correction_ns"}
    corrected_ns = sum(part["lost"].get("state_correction_ns", 0) for part in parts)
    assert corrected_ns <= max(worker["stolen_ns"] for worker in truth.values())
    slices = sum(after[tid].slices - before[tid].slices for tid in after)
    assert count_in_parts("on_cpu") == whole.histogram("on_cpu")["count"] == slices
    assert count_in_parts("off_cpu") == whole.histogram("off_cpu")["count"] == slices - len(after)
    waits = sum(thread["gil_waits"] for part in parts for thread in part.threads)
    assert count_in_parts("gil_wait") == waits > 0
    # Each tracer judges by its own clock readings whether two short waits were one.
    assert waits == approx(whole.histogram("gil_wait")["count"], rel=0.02)
    for tid in after:
        cpu_ns = after[tid].cpu_ns - before[tid].cpu_ns
        assert sum(part.thread(tid)["on_cpu_ns"] for part in parts) == approx(cpu_ns, rel=0.03)
