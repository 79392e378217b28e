"""GIL waits, against what the workloads' own clocks saw."""

import json
import os
import shutil
from pathlib import Path
from statistics import median

from pytest import approx

from support import installed
from support.child import wait_until
from support.outputs import count_from
from support.truth import assert_is_the_wait, assert_waited, without_cpu_ns

MS = 1_000_000


def lifetime_ns(worker):
    return worker["start_ns"] + worker["wall_ns"] - worker["released_ns"]


def test_four_cpu_bound_threads_each_wait_three_quarters(gilscope, workload, interpreter, source):
    # On a busy machine the woken thread preempts the one that drops the GIL before that can block,
    # which rightly counts as run-queue time. Under SCHED_BATCH a wake-up preempts nobody.
    target = workload("spinners.py", 4, 0.6, python=interpreter, under=["chrt", "--batch", 0])
    report, truth = gilscope.hist(target, *source)
    assert report.process()["gil"] == ("uprobes" if source else "scheduler")
    shares = []
    for spinner in truth.values():
        waited_ns = report.thread(spinner["tid"])["gil_wait_ns"]
        assert_waited(waited_ns, lifetime_ns(spinner) - spinner["cpu_ns"], spinner)
        shares.append(waited_ns / lifetime_ns(spinner))
    # The GIL is not fair, so only the mean is fixed.
    assert sum(shares) / 4 == approx(0.75, abs=0.08)


def test_long_hold_is_one_wait(gilscope, workload, interpreter, source):
    target = workload("one_hold.py", 200_000, python=interpreter)
    report, truth = gilscope.hist(target, "-G", "-L", *source)
    waiter = report.thread(truth["waiter"]["tid"])
    assert_is_the_wait(waiter["gil_wait_max_ns"], truth)
    assert count_from(report.histogram("gil_wait", tid=waiter["tid"]), 65 * MS) == 1
    assert waiter["gil_waits"] < 10
    assert report.thread(truth["holder"]["tid"])["gil_wait_max_ns"] < 65 * MS


def test_long_hold_is_blamed_on_the_holder(gilscope, workload, source):
    blame, truth = gilscope.record(workload("one_hold.py", 200_000), "--view", "gil-blame", *source)
    assert_is_the_wait(blame.weight("holder", "hold") * 1000, truth)


def test_wait_that_spans_reports_is_clipped_and_counted_once(gilscope, workload, source):
    tracer, truth = gilscope.trace(
        "hist", workload("one_hold.py", 400_000), "--json", *source, 0.05
    )
    reports, waiter = tracer.reports(), truth["waiter"]
    start_ns = truth["holder"]["hold_start_ns"] + without_cpu_ns(*truth.values()) + 5 * MS
    end_ns = truth["holder"]["hold_start_ns"] + truth["holder"]["hold_ns"]
    inside = [each for each in reports if start_ns < each["start_ns"] and each["end_ns"] < end_ns]
    assert inside
    for report in inside:
        thread = report.thread(waiter["tid"])
        assert thread["wall_ns"] == report.window_ns
        assert thread["sleep_ns"] == thread["gil_waits"] == 0
    # Only time that is stolen during a retry counts as run-queue time.
    queued_ns = sum(report.thread(waiter["tid"])["run_queue_ns"] for report in inside)
    assert queued_ns <= waiter["stolen_ns"] + MS
    assert sum(count_from(report.histogram("gil_wait"), 262 * MS) for report in reports) == 1


def test_wait_that_began_before_attach(gilscope, workload, source):
    target = workload("one_hold.py", 600_000_000)
    target.go()
    tid = target.facts["waiter"]
    wait_until(lambda: target.schedstats()[tid].slices > 20, "the waiter to retry")
    report = gilscope.run("hist", target, "--json", *source, 0.2, 1).report()
    waiter = report.thread(tid)
    assert waiter["gil_wait_ns"] + waiter["on_cpu_ns"] == approx(report.window_ns, rel=0.05)


def test_other_condition_variables_are_not_the_gil(gilscope, workload, compile_c, source):
    library = compile_c("condvar_threads.c", "-shared", "-fPIC")
    report, _ = gilscope.hist(workload("beside_condvars.py", library, 300), *source)
    assert len(report.threads) == 301
    assert report.histogram("off_cpu")["count"] > 300
    assert {(thread["gil_waits"], thread["gil_wait_ns"]) for thread in report.threads} == {(0, 0)}


def test_queueing_on_a_lock_is_sleep(gilscope, workload, source):
    report, truth = gilscope.hist(workload("lock_queue.py"), *source)
    last = max(truth.values(), key=lifetime_ns)
    thread = report.thread(last["tid"])
    assert lifetime_ns(last) >= 400 * MS
    assert thread["sleep_ns"] >= 0.9 * (lifetime_ns(last) - without_cpu_ns(last))
    assert thread["gil_wait_ns"] <= 0.05 * lifetime_ns(last) + without_cpu_ns(*truth.values())


def test_single_thread_never_waits(gilscope, workload, source):
    report, _ = gilscope.hist(workload("lone_writer.py", 10_000), *source)
    thread = report.thread("MainThread")
    assert thread["on_cpu_ns"] > 0
    assert thread["gil_waits"] == thread["gil_wait_ns"] == thread["gil_wait_max_ns"] == 0
    assert report.histogram("gil_wait")["count"] == 0


def test_io_thread_waits_a_switch_interval_after_each_call(gilscope, workload, source):
    report, truth = gilscope.hist(workload("napper_beside_hog.py", 100, 1), "-G", "-L", *source)
    napper = truth["napper"]
    thread = report.thread(napper["tid"])
    delayed_calls = sum(delay_ns >= 5 * MS for delay_ns in napper["delays_ns"])
    assert delayed_calls > 50
    long_waits = count_from(report.histogram("gil_wait", tid=napper["tid"]), 4 * MS)
    assert long_waits == approx(delayed_calls, rel=0.1)
    delayed_ns = lifetime_ns(napper) - napper["napped_ns"] - napper["cpu_ns"]
    assert_waited(thread["gil_wait_ns"], delayed_ns, napper)
    assert 0.9 * 5 * MS <= thread["gil_wait_p50_ns"] <= 1.1 * median(napper["delays_ns"])
    assert thread["gil_wait_p50_ns"] <= thread["gil_wait_p99_ns"] <= thread["gil_wait_max_ns"]


def test_attach_mid_contention_and_exit_with_daemons_running(gilscope, workload, source):
    target = workload("endless_spinners.py", 4, 1e-6).get_going()
    tracer = gilscope.start("hist", target, "--json", *source, 0.1)
    for _ in range(3):
        assert tracer.next_report().histogram("gil_wait")["count"] > 0
    target.finish()
    reports = tracer.wait().reports()
    assert reports[-1].process()["exited"]
    for report in reports:
        holds_ns = [thread["gil_hold_ns"] for thread in report.threads]
        if source:
            assert sum(holds_ns) <= report.window_ns
        else:
            assert set(holds_ns) <= {None}


TAKE_GIL_PROGRAM = """
uprobe:PYTHON:take_gil { @since[tid] = nsecs; }
uretprobe:PYTHON:take_gil /@since[tid]/ {
    $waited = nsecs - @since[tid];
    @total_ns = sum($waited);
    if ($waited >= 1024000) { @long_waits = count(); }
    delete(@since[tid]);
}
uprobe:PYTHON:drop_gil { @dropped[tid] = nsecs; }
uretprobe:PYTHON:drop_gil /@dropped[tid]/ {
    @dropping_ns = sum(nsecs - @dropped[tid]);
    delete(@dropped[tid]);
}
"""


def test_scheduler_source_agrees_with_bpftrace_on_take_gil(gilscope, workload, spawn, tmp_path):
    original = Path(installed.python_with_symbols("3.12"))
    # No other process runs this copy, so the probes see nothing else.
    python = shutil.copy(original, tmp_path / "python")
    environment = os.environ | {"PYTHONHOME": str(original.parents[1])}
    target = workload("napper_beside_hog.py", 100, 2, python=python, env=environment)
    bpftrace = spawn(
        *[installed.tool("bpftrace"), "-f", "json", "-e"],
        TAKE_GIL_PROGRAM.replace("PYTHON", str(python)),
        env=os.environ | {"__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1"},
    )
    bpftrace.read_line("__BPFTRACE_NOTIFY_PROBES_ATTACHED", stderr=True)
    report, _ = gilscope.hist(target)

    probed = {}
    for line in bpftrace.stop().stdout.splitlines():
        if line.startswith('{"type": "map"'):
            probed |= json.loads(line)["data"]
    assert probed["@long_waits"] > 100
    total_ns = sum(thread["gil_wait_ns"] for thread in report.threads)
    # A thread that is forced to drop the GIL waits in drop_gil() until the next holder runs.
    taking_ns = probed["@total_ns"]
    assert 0.95 * taking_ns <= total_ns <= 1.01 * (taking_ns + probed["@dropping_ns"])
    long_waits = count_from(report.histogram("gil_wait"), 1_024_000)
    assert long_waits == approx(probed["@long_waits"], rel=0.05)
