"""Processes that fork, exec, lose their main thread or die while they are traced."""

import json
import signal
import time
from pathlib import Path

import pytest

from support import installed, namespaces
from support.child import wait_until
from support.contention import BLAME, assert_blamed, assert_contended, assert_waits, rows
from support.outputs import Folded, only

CONTENTION = installed.WORKLOADS / "contention.py"


def exec_workload(workload, thread):
    return workload("exec_into.py", thread, installed.python("3.13"), "-B", CONTENTION)


def run_through_exec(tracer, target):
    before = target.run()
    target.go()
    tracer.wait_measuring(target.pid)
    return before, target.wait_ready().run()


@pytest.mark.parametrize("thread", ["main", "thread"])
def test_exec_into_another_version(gilscope, workload, source, thread):
    target = exec_workload(workload, thread)
    tracer = gilscope.start("hist", target, "--json", "-v", *source)
    before, after = run_through_exec(tracer, target)
    report = tracer.stop().report()
    assert before["python"] != after["python"]
    assert_waits(report.process(), before)
    assert_contended(report.process(), after, source)
    living = {each["name"]: each["tid"] for each in report.threads if not each["exited"]}
    assert living == {"MainThread": target.pid} | {
        name: rival["tid"] for name, rival in after["threads"].items()
    }


@pytest.mark.parametrize("thread", ["main", "thread"])
def test_stacks_on_both_sides_of_an_exec(gilscope, workload, thread):
    target = exec_workload(workload, thread)
    tracer = gilscope.start("record", target, *BLAME, "-v", "-o", "-")
    before, after = run_through_exec(tracer, target)
    blame = tracer.stop().folded()
    assert_blamed(blame, before, "before_exec", "rival")
    assert_blamed(Folded(blame - blame.matching("before_exec")), after, "rival")
    assert not blame.matching("before_exec", "rival-0") + blame.matching("before_exec", "rival-1")


def test_probe_from_before_an_exec_counts_no_take_twice(gilscope, workload):
    writer = [installed.python("3.13"), "-B", installed.WORKLOADS / "lone_writer.py", 1000]
    target = workload("exec_into.py", "main", *writer)
    tracer = gilscope.start("hist", target, "--json", "--uprobes", 0.02)
    target.run()
    target.go()
    target.wait_ready().wait_idle()

    def is_probed_again():
        process = tracer.next_report().process()
        return process["python"].startswith("3.13") and process["gil"] == "uprobes"

    wait_until(is_probed_again, "the new probe")
    start_ns = time.monotonic_ns()
    target.run()
    reports = [each for each in tracer.stop().reports() if each["end_ns"] > start_ns]
    assert 1000 <= sum(each.thread(target.pid)["gil_takes"] for each in reports) < 1500


def test_exec_into_something_else_drops_the_interpreter(gilscope, workload, source):
    target = workload("exec_into.py", "main", "/bin/sh", "-c", "echo ready; read line")
    tracer = gilscope.start("hist", target, "--json", *source)
    before = target.run()
    target.go()
    target.wait_ready()
    process = tracer.stop().report().process()
    assert (process["comm"], process["python"], process["gil"]) == ("sh", None, "not-python")
    assert all(thread["gil_wait_ns"] > 0 for thread, _ in rows(process, before))


def test_prefork_workers_are_followed_from_their_first_instruction(gilscope, workload, source):
    target = workload("prefork.py", 3)
    report, truth = gilscope.hist(target, "-f", *source)
    assert len(report["processes"]) == 1 + 3 * 3
    for worker in truth["contended"]:
        assert_contended(report.process(worker["pid"]), worker, source)
    for worker in truth["alone"]:
        assert only(report.process(worker["pid"])["threads"])["gil_waits"] == 0
    for worker in truth["contended"] + truth["alone"]:
        assert report.process(worker["pid"])["exited"]
        # A thread's CPU clock starts from zero at the fork.
        assert report.thread(worker["pid"])["on_cpu_ns"] >= worker["cpu_ns"]
    for pid in truth["sleeps"]:
        assert (report.process(pid)["comm"], report.process(pid)["gil"]) == ("sleep", "not-python")
    assert set(report["lost"]) == ({"uprobe_gap_ns"} if source else set())


def test_forks_are_measured_even_while_the_tracer_stands_still(gilscope, workload):
    target = workload("prefork.py", 2)
    tracer = gilscope.start("record", target, "-f", *BLAME, "-o", "-")
    tracer.process.send_signal(signal.SIGSTOP)
    truth = target.run()
    tracer.process.send_signal(signal.SIGCONT)
    blame = tracer.stop().folded()
    for worker in truth["contended"]:
        assert_blamed(blame, worker, f"python3 ({worker['pid']})", "rival")
    assert not blame.matching("work_alone")


def test_time_without_a_probe_is_counted_from_the_fork(gilscope, workload):
    target = workload("prefork.py", 1)
    tracer = gilscope.start("hist", target, "-f", "--json", "--uprobes")
    tracer.process.send_signal(signal.SIGSTOP)
    truth = target.run()
    tracer.process.send_signal(signal.SIGCONT)
    report = tracer.stop().report()
    workers = [report.thread(each["pid"]) for each in truth["contended"] + truth["alone"]]
    assert [each["gil_takes"] for each in workers] == [None, None]
    unprobed_ns = sum(each["wall_ns"] for each in workers)
    sleep_ns = report.thread(only(truth["sleeps"]))["wall_ns"]
    assert unprobed_ns <= report["lost"]["uprobe_gap_ns"] < 1.2 * unprobed_ns + sleep_ns


def test_vforked_child_gets_no_probe_on_its_parents_memory(gilscope, workload, tmp_path):
    target = workload("slow_spawn.py", tmp_path / "fifo", 1000)
    tracer = gilscope.start("hist", target, "-f", "--json", "--uprobes", 0.05)
    target.get_going()
    wait_until(lambda: len(tracer.next_report()["processes"]) == 2, "the child to appear")
    target.run()
    reports = tracer.stop().reports()
    assert 1000 <= sum(report.thread(target.pid)["gil_takes"] for report in reports) < 1100
    assert not any(report["lost"] for report in reports)


def test_children_are_left_alone_without_follow(gilscope, workload):
    target = workload("prefork.py", 1)
    report, _ = gilscope.hist(target)
    assert report.process()["pid"] == target.pid


def test_command_is_followed_through_a_shell(gilscope, interpreter, source):
    script = f'"{interpreter}" -B "{CONTENTION}"; exit 3'
    tracer = gilscope.start("--json", "-v", *source, "--", "sh", "-c", script)
    tracer.wait_measuring(json.loads(tracer.read_line("ready").removeprefix("ready"))["pid"])
    tracer.send("go")
    truth = json.loads(tracer.read_line("done").removeprefix("done"))
    tracer.process.stdin.close()
    assert_contended(tracer.wait(3).report().process(truth["pid"]), truth, source)


@pytest.mark.parametrize("version", ["3.8", "debian", "3.15"])
def test_interpreter_is_usually_found_before_its_threads_start(gilscope, version):
    """Any one start can find gilscope without a CPU."""
    script = 'for _ in 1 2 3 4 5 6 7; do echo go | "$0" -B "$1" 0.01; done'
    tracer = gilscope.run("--json", "--", "sh", "-c", script, installed.python(version), CONTENTION)
    rivals = [each for each in tracer.report().threads if each["name"].startswith("rival")]
    assert sum(each["gil_gap_ns"] == 0 and bool(each["gil_waits"]) for each in rivals) > 7


def test_target_killed_during_a_recording(gilscope, workload, tmp_path):
    target = workload("contention.py")
    folded, profile = tmp_path / "out.folded", tmp_path / "out.json"
    files = ["-o", folded, "-o", profile]
    tracer = gilscope.start("record", target, "-d", 3600, *BLAME, *files)
    truth = target.run()
    target.stop(signal.SIGKILL, status=-signal.SIGKILL)
    tracer.wait()
    assert_blamed(Folded.parse(folded.read_text()), truth, "rival")
    names = {thread["name"] for thread in json.loads(profile.read_text())["threads"]}
    assert names >= set(truth["threads"])


def lose_main_thread(target):
    target.go()
    status = Path(f"/proc/{target.pid}/status")
    wait_until(lambda: "State:\tZ" in status.read_text(), "the main thread to exit")


def test_main_thread_exits_while_others_live(gilscope, workload, source):
    target = workload("leader_exits.py")
    tracer = gilscope.start("hist", target, "--json", *source)
    lose_main_thread(target)
    truth = target.run()
    report = tracer.stop().report()
    assert report.thread(target.pid)["exited"] and not report.process()["exited"]
    assert_contended(report.process(), truth, source)
    assert set(report["lost"]) == ({"uprobe_gap_ns"} if source else set())
    assert report["lost"].get("uprobe_gap_ns", 0) < report.window_ns - truth["span_ns"] / 2


def test_uprobe_moves_on_although_the_exit_of_its_thread_was_lost(gilscope, workload):
    target = workload("leader_exits.py", 2000)
    tracer = gilscope.start("hist", target, "--json", "--uprobes", 0.05)
    tracer.process.send_signal(signal.SIGSTOP)
    lose_main_thread(target)
    tracer.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "uprobe_gap_ns" in tracer.next_report()["lost"], "the gap to be counted")
    wait_until(lambda: not tracer.next_report()["lost"], "the gap to end")
    target.run()
    reports = tracer.stop().reports()
    assert any("thread_exits" in report["lost"] for report in reports)
    survivors = [
        each for report in reports for each in report.threads if each["name"] == "survivor"
    ]
    assert sum(each["gil_takes"] or 0 for each in survivors) > 0


def test_main_thread_exited_before_attach(gilscope, workload, source):
    target = workload("leader_exits.py")
    lose_main_thread(target)
    report, truth = gilscope.hist(target, *source)
    assert_contended(report.process(), truth, source)
    assert {thread["name"] for thread in report.threads} == {"survivor", *truth["threads"]}


def start_with_pid(workload, enter, pid, python):
    """Only a child of the shell can get the number: the shell has one already."""
    script = f'echo {pid - 1} > /proc/sys/kernel/ns_last_pid; "$@"; exit $?'
    target = workload("contention.py", python=python, under=[*enter, "sh", "-c", script, "-"])
    assert target.facts["pid"] == pid
    return target


def test_reused_pid_is_another_process(gilscope, workload, spawn, source):
    enter = namespaces.new_pid_namespace(spawn)
    tracer = gilscope.start("hist", "--json", "-v", *source, under=enter)
    truths = []
    for python in installed.python(), installed.python("3.13"):
        target = start_with_pid(workload, enter, 500, python)
        tracer.wait_measuring(500)
        truths.append(target.run())
        target.finish()
    report = namespaces.interrupt(tracer).report()
    processes = [process for process in report["processes"] if process["pid"] == 500]
    for process, truth in zip(processes, truths, strict=True):
        assert_contended(process, truth, source)
        assert len(process["threads"]) == 3


def test_stranger_that_inherits_a_named_pid_is_not_traced(gilscope, workload, spawn):
    enter = namespaces.new_pid_namespace(spawn)
    lasting = workload("contention.py", under=enter)
    named = start_with_pid(workload, enter, 500, installed.python())
    tracer = gilscope.start("hist", "--json", "-p", f"500,{lasting.facts['pid']}", under=enter)
    named.finish()
    start_with_pid(workload, enter, 500, installed.python("3.13")).run()
    process = namespaces.interrupt(tracer).report().process(500)
    assert process["exited"] and len(process["threads"]) == 1


def test_child_that_exits_at_the_attach_is_not_called_another_language(gilscope, workload):
    target = workload("dying_children.py")
    target.go()
    for _ in range(4):
        assert "not Python" not in gilscope.run("stalls", target, "-d", "10ms").stderr
