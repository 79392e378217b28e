"""Each remedy that `why` gives makes its finding go. test_services.py has the rest."""

import os
from pathlib import Path

import pytest

from support import installed
from support.diagnosis import FIRST_IN_LINE, Diagnosis


@pytest.fixture
def diagnose(gilscope, workload):
    def run(*arguments, seconds=0.8, under=FIRST_IN_LINE):
        python = installed.services() if "greenlet" in arguments[0] else installed.python()
        target = workload("remedies.py", *arguments, python=python, under=under).get_going()
        diagnosis = Diagnosis(
            gilscope.run("why", target, "-d", seconds, "--json", under=FIRST_IN_LINE)
        )
        target.kill()
        return diagnosis

    return run


def advice(diagnosis, kind):
    return " ".join(each["advice"] for each in diagnosis.findings if each["kind"] == kind)


def causes(diagnosis):
    return {each["cause"] for each in diagnosis.findings if each["kind"] == "cpu-starved"}


@pytest.mark.parametrize(
    ("fault", "kind", "remedies"),
    [
        ("long_call", "long-hold", {"pieces": "smaller pieces", "process": "another process"}),
        ("blocking_call", "blocked-holding", {"release": "ctypes.CDLL"}),
        ("computing_thread", "convoy", {"process": "another process"}),
        ("opposite_order", "deadlock", {"order": "in one order"}),
        ("exhausted_pool", "deadlock", {"inline": "needs no free worker"}),
        ("computing_under_lock", "lock", {"outside": "compute outside it"}),
        ("failing_import", "lock", {"remember": "remember if that fails"}),
        ("sleeping_coroutine", "loop-blocked", {"await": "asyncio.sleep"}),
        ("computing_coroutine", "loop-blocked", {"yield": "asyncio.sleep(0)"}),
        ("sleeping_greenlet", "loop-blocked", {"patch": "gevent.monkey"}),
        ("computing_greenlet", "loop-blocked", {"yield": "gevent.idle()"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_finding_goes(diagnose, fault, kind, remedies):
    before = advice(diagnose(fault, "none"), kind)
    for remedy, words in remedies.items():
        assert words in before
        # In pieces, the parsing still competes for the GIL, but no longer keeps it.
        assert set(diagnose(fault, remedy).culprits()) <= (
            {"convoy"} if remedy == "pieces" else set()
        )


def test_c_code_that_computes_without_the_gil(diagnose, compile_c):
    library = compile_c("c_callbacks.c", "-shared", "-fPIC")
    assert "only around the calls" in advice(diagnose("c_callbacks", "none", library), "long-hold")
    assert diagnose("c_callbacks", "brief", library).gil_findings == []


def test_a_smaller_switch_interval_shortens_a_convoys_waits(gilscope, workload):
    def median_wait_ns(remedy):
        target = workload("remedies.py", "computing_thread", remedy, under=FIRST_IN_LINE)
        report = gilscope.run("hist", target.get_going(), "--json", "-d", 0.5).report()
        target.kill()
        return max(report.threads, key=lambda each: each["gil_wait_ns"])["gil_wait_p50_ns"]

    assert median_wait_ns("interval") < median_wait_ns("none") / 4


@pytest.mark.parametrize(
    ("fault", "cause", "remedy"),
    [("one_cpu", "affinity", "allow"), ("many_threads", "own-threads", "fewer")],
)
def test_enough_cpus_for_the_threads(diagnose, fault, cause, remedy):
    assert causes(diagnose(fault, "none")) == {cause}
    assert cause not in causes(diagnose(fault, remedy))


def stolen_ns():
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


def test_priority_over_neighbours(diagnose, spawn):
    for _ in range(3 * len(os.sched_getaffinity(0))):
        spawn("sh", "-c", "echo up; while :; do :; done").read_line("up")
    assert causes(diagnose("one_thread", "none", under=())) == {"neighbours"}
    before_ns = stolen_ns()
    diagnosis = diagnose("one_thread", "none")
    # No priority gets back what the hypervisor takes. A finding is a quarter of the time or more.
    assert diagnosis.cost_ns("cpu-starved") <= stolen_ns() - before_ns + diagnosis.window_ns / 10
