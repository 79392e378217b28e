"""`gilscope dump`, and the dump that SIGQUIT brings."""

import json
import os
import signal
from pathlib import Path

import pytest

from support import installed
from support.child import wait_until
from support.outputs import only

OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def dump(gilscope, *arguments, **options):
    result = json.loads(gilscope.run("dump", "--json", *arguments, **options).stdout)
    assert result["schema"] == 1
    return result


def threads_of(gilscope, *arguments):
    process = only(dump(gilscope, *arguments)["processes"])
    return {thread["name"]: thread for thread in process["threads"]}


def deadlock(gilscope, *arguments):
    """A waiter may have yet to leave its read, or be between two retries without a CPU."""

    def settled():
        threads = threads_of(gilscope, *arguments)
        busy = (
            each["state"] == "running" or each["syscall"] == "read" for each in threads.values()
        )
        return not any(busy) and threads

    threads = wait_until(settled, "every thread to block")
    roles = {name: (each["holds_gil"], each["waits_for_gil"]) for name, each in threads.items()}
    assert roles == {
        "MainThread": (False, False),
        "holder": (True, False),
        "waiter-0": (False, True),
        "waiter-1": (False, True),
    }
    assert threads["holder"]["stack"][0]["function"] == "hold"
    assert threads["waiter-0"]["stack"][0]["function"] == "want"
    return threads


@pytest.mark.parametrize("name", [*installed.INTERPRETERS, *installed.FREE_THREADED, "musl"])
def test_deadlock_shows_holder_and_waiters(gilscope, workload, name):
    options = {"python": installed.python(name), "env": os.environ | {"PYTHON_GIL": "1"}}
    target = workload("stalled.py", "deadlock", 2, **options).get_going()
    threads = deadlock(gilscope, target)
    assert threads["holder"]["tid"] == target.facts["holder"]
    assert threads["holder"]["syscall"] == "rt_sigtimedwait"
    assert (threads["holder"]["state"], threads["waiter-0"]["state"]) == ("sleep", "gil-wait")


def test_stacks_equal_the_tracebacks(gilscope, workload, interpreter):
    target = workload("parked.py", "before", "plain", python=interpreter)
    threads = threads_of(gilscope, target)
    truth = target.run()
    for name, tid in truth.pop("tids").items():
        traceback = truth[name]
        assert threads[name]["tid"] == tid
        assert [list(frame.values()) for frame in reversed(threads[name]["stack"])] == traceback


def test_container_threads_have_our_ids(gilscope, workload):
    target = workload("stalled.py", "deadlock", 2, under=OWN_PIDS).get_going()
    wrapper = only(dump(gilscope, target)["processes"])
    assert (wrapper["gil"], wrapper["threads"][0]["stack"]) == ("not-python", None)
    pid = wrapper["python_child"]
    assert f"use -p {pid}" in gilscope.run("dump", target).stdout
    assert [each["pid"] for each in dump(gilscope, target, "-f")["processes"]] == [target.pid, pid]
    status = Path(f"/proc/{deadlock(gilscope, '-p', pid)['holder']['tid']}/status").read_text()
    assert f"\t{target.facts['holder']}\nNSpgid" in status

    everything = dump(gilscope, under=["nsenter", "--target", pid, "--pid", "--mount"])
    assert only(everything["processes"])["pid"] == 1


def test_stopped_process_stays_stopped(gilscope, workload):
    target = workload("idle_pool.py", 2)
    target.wait_idle()
    target.process.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    for _ in range(2):
        threads = threads_of(gilscope, target)
        assert {thread["state"] for thread in threads.values()} == {"stopped"}
        assert threads["pool-0"]["stack"][0]["function"] == "serve"


def test_pool_takes_a_few_lines_and_is_not_woken(gilscope, workload):
    target = workload("idle_pool.py", 2000)
    before = target.wait_idle()
    text = gilscope.run("dump", target).stdout
    assert target.schedstats() == before
    assert "the GIL is free\n" in text and "2000 threads: asleep in futex" in text
    assert "[not a Python thread]" in text
    assert len(text.splitlines()) < 25


def test_busy_process_never_has_two_holders(gilscope, workload):
    target = workload("endless_spinners.py", 4, 0.0005).get_going()
    dumps = [threads_of(gilscope, target).values() for _ in range(20)]
    assert max(sum(thread["holds_gil"] for thread in threads) for threads in dumps) == 1


def test_hostile_names_stay_text(gilscope, workload):
    text = gilscope.run("dump", workload("parked.py", "before")).stdout
    assert "\x1b" not in text and 'a;b\\x0a"c"\\x1b[31m' in text
    assert "[501 times]" in text


def test_process_without_a_gil_to_show_is_explained(gilscope, workload, compile_c):
    free = workload("idle_pool.py", 1, python=installed.python("3.14t"))
    assert "the GIL is disabled" in gilscope.run("dump", free).stdout
    assert threads_of(gilscope, free)["pool-0"]["holds_gil"] is None
    future = workload(compile_c("future_python.c", "-rdynamic"))
    assert "unsupported" in gilscope.run("dump", future).stdout
    future.finish()
    assert "no such process" in gilscope.refusal("dump", future)


def test_command_is_dumped_at_each_signal(gilscope):
    command = [installed.python(), "-B", installed.WORKLOADS / "idle_pool.py", 1]
    tracer = gilscope.launch("dump", "--json", "--", *command)
    tracer.read_line("ready")
    os.killpg(tracer.pid, signal.SIGQUIT)
    assert "pool-0" in tracer.read_line("{")
    tracer.stop(signal.SIGTERM, status=128 + signal.SIGTERM)
    assert "pool-0" in tracer.read_line("{")


@pytest.mark.parametrize("arguments", [["hist"], ["stalls"], ["record", "-o", "-"]], ids=str)
def test_sigquit_dumps_and_carries_on(gilscope, arguments):
    command = [installed.python(), "-B", installed.WORKLOADS / "idle_pool.py", 3]
    tracer = gilscope.start(*arguments, "--", *command)
    tracer.read_line("ready")
    for _ in range(2):
        tracer.process.send_signal(signal.SIGQUIT)
        tracer.read_line("      serve (", stderr=True)
    tracer.send("go")
    tracer.read_line("done")
    tracer.process.stdin.close()
    tracer.wait()


def test_record_counts_the_creators_of_brief_threads(gilscope, workload):
    target = workload("brief_threads.py", 25)
    tracer = gilscope.start("record", target, "-o", "-")
    target.run()
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 1, "the threads to exit")
    tracer.process.send_signal(signal.SIGQUIT)
    tracer.read_line("Threads that lived under", stderr=True)
    assert tracer.read_line("  ", stderr=True) == "  25 started by"
    tracer.read_line("      handle_request (", stderr=True)
    tracer.stop()
