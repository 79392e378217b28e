"""What gilscope could not watch is null or a counted loss, and never zero."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
from pytest import approx

from support import installed
from support.child import Workload, wait_until
from support.contention import assert_contended, delay_ns, rows
from support.outputs import only

CORRECTIONS = ["state_correction_ns", "blame_correction_ns"]


@pytest.fixture
def gated_python(spawn):
    """A shell that starts contention.py at the first line, and outlives it."""
    script = 'read -r line; "$0" -B "$1"; echo exited; exec sleep 1000'
    return spawn(
        "sh", "-c", script, installed.python(), installed.WORKLOADS / "contention.py", kind=Workload
    )


@pytest.fixture
def failing(compile_c, tmp_path):
    """failing(call) gives an environment in which it fails until failing.flag is removed."""

    def environment(call):
        library = compile_c("failing_syscalls.c", "-shared", "-fPIC")
        return dict(os.environ, LD_PRELOAD=library, FAIL_CALL=call, FAIL_WHILE=environment.flag)

    environment.flag = tmp_path / "failing"
    environment.flag.touch()
    return environment


@contextlib.contextmanager
def stopped(tracer):
    tracer.process.send_signal(signal.SIGSTOP)
    status = Path(f"/proc/{tracer.pid}/status")
    wait_until(lambda: "State:\tT" in status.read_text(), "gilscope to stop")
    yield
    tracer.process.send_signal(signal.SIGCONT)


def contend_unseen(tracer, shell, exits):
    with stopped(tracer):
        shell.go()
        truth = shell.wait_ready().run()
        if exits:
            shell.process.stdin.close()
            shell.read_line("exited")
    return truth


def assert_gap_covers(lost, truth):
    waited_ns = sum(map(delay_ns, truth["threads"].values()))
    assert 0.8 * waited_ns <= lost["gil_gap_ns"] <= 2 * truth["span_ns"]


@pytest.mark.parametrize("exits", [False, True], ids=["lives", "exits"])
def test_python_that_starts_while_gilscope_is_stopped(gilscope, gated_python, exits):
    tracer = gilscope.start("hist", gated_python, "-f", "--json")
    truth = contend_unseen(tracer, gated_python, exits)
    report = tracer.stop().report()

    assert_gap_covers(report["lost"], truth)
    process = report.process(truth["pid"])
    assert process["gil"] == ("unreadable" if exits else "scheduler")
    for thread, rival in rows(process, truth):
        assert thread["gil_wait_ns"] is None or thread["gil_gap_ns"] >= 0.7 * delay_ns(rival)


@pytest.mark.parametrize("exits", [False, True], ids=["lives", "exits"])
def test_why_gives_no_verdict_on_an_unwatched_gil(gilscope, gated_python, exits):
    tracer = gilscope.start("why", gated_python, "-d", 1000)
    contend_unseen(tracer, gated_python, exits)
    first_lines = " ".join(tracer.stop().stdout.strip().split("\n\n")[0].split())
    assert "not watched" in first_lines


def test_layout_that_the_kernel_refuses_is_tried_again(gilscope, workload, failing):
    target = workload("two_contests.py")
    tracer = gilscope.start("hist", target, "--json", "-v", env=failing("pidfd_open"))
    first = target.run()
    failing.flag.unlink()
    tracer.wait_measuring(target.pid)
    second = target.run()
    report = tracer.stop().report()

    assert_gap_covers(report["lost"], first)
    assert_contended(report.process(), second)


def test_refused_uprobe_is_counted(gilscope, gated_python, failing):
    tracer = gilscope.start(
        "hist", gated_python, "-f", "--json", "--uprobes", 0.05, env=failing("perf_event_open")
    )
    gated_python.go()
    pid = gated_python.wait_ready().facts["pid"]
    while "processes_without_uprobes" not in (report := tracer.next_report())["lost"]:
        pass
    assert report["lost"]["processes_without_uprobes"] == 1
    assert report.process(pid)["gil"] == "scheduler"
    assert only(report.process(pid)["threads"])["gil_takes"] is None


def test_refused_watchpoint_is_counted(gilscope, gated_python, failing, tmp_path):
    tracer = gilscope.start(
        "record",
        gated_python,
        "-f",
        "--gc",
        "-o",
        tmp_path / "run.json",
        env=failing("perf_event_open"),
    )
    gated_python.go()
    gated_python.wait_ready().run()
    assert "threads_without_gc_probe" in tracer.stop().stderr.replace(" ", "_")


def test_folded_threads_are_counted(gilscope, workload, compile_c):
    target = workload(compile_c("thread_churn.c"))
    tracer = gilscope.start("hist", target, "--json")
    target.send(13_000)
    target.truth()
    report = tracer.stop().report()
    folded = only(thread for thread in report.threads if thread["folded"])
    assert folded["folded"] == report["lost"]["folded_threads"] >= 5_000


@pytest.mark.parametrize(
    "load",
    [
        ["spinners.py", 4, 0.5],
        ["napper_beside_hog.py", 40, 2],
        ["request_reply.py", 4, 3000],
        ["one_hold.py", 200_000],
    ],
    ids=lambda load: load[0],
)
def test_sums_need_little_correction(gilscope, workload, load):
    tracer, _ = gilscope.trace("why", workload(*load), "--json", "-d", 1000)
    result = json.loads(tracer.stdout)
    waited_ns = only(result["processes"])["gil_wait_ns"]
    assert waited_ns > 0
    for correction in CORRECTIONS:
        assert result["lost"].get(correction, 0) == approx(0, abs=0.02 * waited_ns)
