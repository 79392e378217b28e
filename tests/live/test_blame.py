"""The six views: whom they charge, and that they add up to what `hist` reports."""

import os
from itertools import permutations

import pytest
from pytest import approx

from support.child import wait_until
from support.truth import assert_is_the_wait, held_for

BLAME = ["--view", "gil-blame", "-F", 1999]
ONE_CPU = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
LABELS = {
    "on_cpu_ns": "[on-cpu]",
    "gil_wait_ns": "[gil-wait]",
    "run_queue_ns": "[run-queue]",
    "sleep_ns": "[sleep]",
}


def trace_together(gilscope, target, *commands):
    """Tracers that start and stop while the target sleeps all see the same work."""
    target.wait_idle()
    tracers = [gilscope.start(*command, target) for command in commands]
    truth = target.run()
    target.wait_idle()
    return [tracer.stop() for tracer in tracers], truth


def test_function_is_blamed_for_the_time_it_held(gilscope, workload, interpreter):
    target = workload("holders.py", "one_hold", python=interpreter)
    blame, truth = gilscope.record(target, *BLAME)
    blamed_ns = blame.weight("first", "add_up") * 1000
    assert blamed_ns == held_for(truth["first"]["held_ns"], truth["second"])


def test_two_hogs_are_blamed_as_they_held(gilscope, workload, interpreter):
    target = workload("holders.py", "two_hogs", python=interpreter)
    blame, truth = gilscope.record(target, *BLAME)
    for holder, waiter in permutations(truth):
        blamed_ns = blame.weight(holder, "add_up") * 1000
        assert blamed_ns == held_for(truth[holder]["held_ns"], truth[waiter])


def test_two_functions_are_blamed_as_they_ran(gilscope, workload, interpreter):
    target = workload("holders.py", "two_functions", python=interpreter)
    # Each call is counted to within a sample, and parse() takes only a millisecond.
    blame, truth = gilscope.record(target, "--view", "gil-blame", "-F", 7999)

    def ran(function):
        return truth["first"][function] + truth["second"][function]

    def blamed(function):
        return blame.weight(function) - blame.weight(function, "[waiting for CPU holding GIL]")

    assert blamed("render") / blamed("parse") == approx(ran("render") / ran("parse"), rel=0.1)


def test_function_that_releases_the_gil_is_not_blamed(gilscope, workload, interpreter):
    target = workload("holders.py", "releaser", python=interpreter)
    blame, truth = gilscope.record(target, *BLAME)
    assert blame.weight("digest") * 1000 < 0.05 * truth["first"]["cpu_ns"]
    assert blame.weight("keep_wanting") > 3 * blame.weight("digest")


def test_collection_is_labelled(gilscope, workload, interpreter):
    target = workload("holders.py", "collector", python=interpreter)
    blame, truth = gilscope.record(target, *BLAME)
    assert blame.weight("collect", "[gc]") > 0.95 * blame.weight("collect")
    assert blame.weight("collect") * 1000 > 0.8 * truth["first"]["held_ns"]
    assert blame.weight("second", "[gc]") == 0


def test_holder_without_a_cpu_is_labelled(gilscope, workload, spawn):
    spawn(*ONE_CPU, "sh", "-c", "while :; do :; done")
    blame, truth = gilscope.record(workload("holders.py", "two_hogs", under=ONE_CPU), *BLAME)
    starved_ns = blame.weight("first", "[waiting for CPU holding GIL]") * 1000
    assert starved_ns > 0.5 * (truth["first"]["held_ns"] - truth["first"]["cpu_ns"]) > 0


def test_holder_asleep_since_before_attach_is_blamed(gilscope, workload):
    target = workload("one_hold.py", 30_000_000)
    watcher = gilscope.start(target, "--json", 0.05)
    target.go()
    wait_until(lambda: watcher.next_report().thread("waiter")["gil_wait_ns"] > 40e6, "the hold")
    blame = gilscope.run("record", target, "-d", 0.2, *BLAME, "-o", "-").folded()
    assert blame.share("holder", "hold", "[blocked holding GIL]") > 0.95
    assert blame.total() >= 200_000 * 0.95


def test_views_add_up_and_agree_with_hist(gilscope, workload, interpreter):
    target = workload("napper_beside_hog.py", 40, 2, python=interpreter)
    (hist, record), _ = trace_together(gilscope, target, ["--json"], ["record", "-o", "-"])
    report, wall = hist.report(), record.folded()

    names = [thread["name"] for thread in report.threads]
    windows = [wall.weight(name) for name in names]
    assert max(windows) - min(windows) <= len(wall), "each thread lived all through the window"
    assert wall.weight("[lost]") == 0
    for thread in report.threads:
        assert all(stack[-1] in LABELS.values() for stack in wall.matching(thread["name"]))
        # hist ran for longer, while the target slept.
        for state in ["on_cpu_ns", "gil_wait_ns", "run_queue_ns"]:
            recorded_ns = wall.weight(thread["name"], LABELS[state]) * 1000
            assert recorded_ns == approx(thread[state], rel=0.01, abs=1e6)


def test_blame_adds_up_to_the_waiting(gilscope, workload):
    commands = [["record", "--view", view, "-o", "-"] for view in ["gil-wait", "gil-blame"]]
    tracers, _ = trace_together(gilscope, workload("napper_beside_hog.py", 60, 3), *commands)
    waiting, blame = (tracer.folded() for tracer in tracers)
    assert blame.total() == approx(waiting.total(), rel=0.005)
    assert blame.share("[holder unknown]") < 0.02


@pytest.mark.parametrize(("view", "function"), [("gil-wait", "want"), ("gil-blame", "hold")])
def test_one_view_alone_has_the_stacks_that_it_has_among_all(
    gilscope, workload, tmp_path, view, function
):
    alone = ["record", "--view", view, "-o", "-"]
    commands = alone, [*alone, "-o", tmp_path / "all.pb.gz"]
    tracers, truth = trace_together(gilscope, workload("one_hold.py", 200_000), *commands)
    one, among_all = (tracer.folded() for tracer in tracers)
    assert one.weight(function) == approx(among_all.weight(function), rel=0.01)
    assert_is_the_wait(one.weight(function) * 1000, truth)
    assert one.weight("[no frames]") == 0


def test_cpu_view_is_cpu_time(gilscope, workload):
    cpu, truth = gilscope.record(workload("holders.py", "releaser"), "--view", "cpu", "-F", 999)
    assert cpu.weight("first", "digest") * 1000 == approx(truth["first"]["cpu_ns"], rel=0.05)


def test_offcpu_view_is_the_rest(gilscope, workload):
    off, truth = gilscope.record(workload("holders.py", "releaser"), "--view", "offcpu")
    assert off.weight("[on-cpu]") == 0
    away_ns = truth["first"]["wall_ns"] - truth["first"]["cpu_ns"]
    assert off.weight("first", "digest") * 1000 == approx(away_ns, rel=0.1, abs=10e6)


@pytest.mark.parametrize("scene", ["two_hogs", "releaser"])
def test_time_held(gilscope, workload, source, scene):
    held, truth = gilscope.record(
        workload("holders.py", scene), "--view", "gil-held", "-F", 999, *source
    )
    if scene == "releaser":
        assert held.weight("first") * 1000 < 0.05 * truth["first"]["cpu_ns"]
    else:
        held_ns = held.weight("first", "add_up") * 1000
        assert held_ns == held_for(truth["first"]["held_ns"], truth["second"])


def test_default_rate_does_not_fall_in_step_with_the_switch_interval(gilscope, workload):
    target = workload("spinners.py", 2, 0.5, under=[*ONE_CPU, "chrt", "--batch", 0])
    cpu, truth = gilscope.record(target, "--view", "cpu")
    assert all(cpu.weight(name, "compute") > 0.8 * cpu.weight(name) for name in truth)


def test_threads_too_short_to_sample_borrow_their_siblings_stacks(gilscope, workload):
    cpu, truth = gilscope.record(workload("holders.py", "short_threads"), "--view", "cpu")
    assert cpu.weight("[pooled]") > 0.3 * cpu.total()
    assert cpu.weight("handle") * 1000 == approx(truth["first"]["requests_cpu_ns"], rel=0.25)


def test_holders_during_a_sleeping_finalizer_are_not_collecting(gilscope, workload):
    blame, _ = gilscope.record(workload("holders.py", "sleeping_finalizer"), *BLAME)
    assert blame.weight("keep_wanting", "[gc]") < 0.1 * blame.weight("keep_wanting")


def test_holder_that_takes_the_gil_straight_back_is_blamed(gilscope, workload):
    # At a real-time priority, the woken waiter does not queue for a CPU while the GIL lies free.
    target = workload("retaker.py", under=["chrt", "--rr", 1])
    commands = [["record", "--view", view, "-o", "-"] for view in ["gil-wait", "gil-blame"]]
    tracers, _ = trace_together(gilscope, target, *commands)
    waiting, blame = (tracer.folded() for tracer in tracers)
    assert blame.weight("writer") > 0.9 * waiting.weight("napper")
