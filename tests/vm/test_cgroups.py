"""-c traces whatever is in a cgroup or below it, for as long as it is there."""

from pathlib import Path

import pytest

from support.child import wait_until
from support.namespaces import after

ROOT = Path("/sys/fs/cgroup")


@pytest.fixture
def cgroup(request):
    path = ROOT / request.node.name
    (path / "a/b").mkdir(parents=True)
    return path


def inside(cgroup):
    return after(f"echo 0 > {cgroup}/cgroup.procs")


def move(target, cgroup):
    (cgroup / "cgroup.procs").write_text(str(target.pid))


def pids(report):
    return {process["pid"] for process in report["processes"]}


def assert_waited(report, truth):
    for rival in truth["threads"].values():
        assert report.thread(rival["tid"])["gil_waits"] > 0


def test_nested_cgroups_and_children(gilscope, workload, spawn, cgroup):
    nested = workload("prefork.py", 1, under=inside(cgroup / "a/b"))
    spawn(*inside(cgroup), "cat")
    tracer = gilscope.start("hist", "-c", cgroup / "a", "--json")
    spawn("true").wait()
    truth = nested.run()
    report = tracer.stop().report()
    workers = {worker["pid"] for worker in truth["contended"] + truth["alone"]}
    assert pids(report) == {nested.pid, *workers, *truth["sleeps"]}
    assert_waited(report, truth["contended"][0])


def test_moving_in_and_out(gilscope, workload, cgroup, source):
    target = workload("contention.py", 0.5)
    tracer = gilscope.start("hist", "-c", f"/{cgroup.name}", "--json", *source, 0.2)
    assert pids(tracer.next_report()) == set()
    for visit in range(2):
        move(target, cgroup / "a")
        wait_until(lambda: pids(tracer.next_report()) == {target.pid}, "it to appear")
        if visit:
            tracer.next_report()
            truth = target.run()
        move(target, ROOT)
        wait_until(lambda: pids(tracer.next_report()) == set(), "it to disappear")
    threads = [thread for report in tracer.stop().reports() for thread in report.threads]
    for rival in truth["threads"].values():
        rows = [thread for thread in threads if thread["tid"] == rival["tid"]]
        assert sum(row["gil_waits"] for row in rows) > 0
        assert not source or sum(row["gil_takes"] for row in rows) > 0
        assert sum(row["on_cpu_ns"] for row in rows) >= rival["cpu_ns"]


def test_stacks_keep_their_names_after_a_return(gilscope, workload, cgroup):
    target = workload("endless_spinners.py", 2, under=inside(cgroup)).get_going()
    recorder = gilscope.start("record", "-c", cgroup, "--view", "gil-blame", "-o", "-")
    watcher = gilscope.start("hist", "-c", cgroup, "--json", 0.2)
    for place in [cgroup, ROOT, cgroup]:
        move(target, place)
        present = {target.pid} if place == cgroup else set()
        wait_until(lambda present=present: pids(watcher.next_report()) == present, "the move")
        watcher.next_report()
    blame = recorder.stop().folded()
    assert blame.weight("[unknown code]") == 0
    assert blame.weight("compute") > 0.5 * blame.total()


def test_record_of_a_service_that_starts_later(gilscope, workload, cgroup):
    tracer = gilscope.start("record", "-c", cgroup, "--view", "gil-blame", "-v", "-o", "-")
    target = workload("one_hold.py", 500_000, under=inside(cgroup))
    tracer.wait_measuring(target.pid)
    target.run()
    assert tracer.stop().folded().weight("holder", "hold") > 250_000


def test_directory_that_is_no_cgroup(gilscope):
    assert "cgroup v2" in gilscope.refusal("-c", "/tmp")
