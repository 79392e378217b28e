"""What `gilscope dump` says that each thread waits for, who holds it, and which are deadlocked."""

import json
import os
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from support import installed
from support.child import Workload, wait_until
from support.outputs import only
from support.tracer import Gilscope

EVERY_PYTHON = [*installed.INTERPRETERS, *installed.FREE_THREADED, "musl"]
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def dump(gilscope: Gilscope, *arguments: object) -> dict:
    return only(json.loads(gilscope.run("dump", "--json", *arguments).stdout)["processes"])


def waits_of(process: dict) -> dict[str, dict]:
    return {thread["name"]: thread["waiting_for"] for thread in process["threads"]}


def from_lowest(cycle: list[str]) -> list[str]:
    start = cycle.index(min(cycle))
    return cycle[start:] + cycle[:start]


def assert_knots(process: dict, target: Workload) -> None:
    names = {thread["tid"]: thread["name"] for thread in process["threads"]}
    waits, holders = waits_of(process), target.facts["holders"]
    assert {name: names.get(waits[name]["holder_tid"]) for name in holders} == holders
    found = [from_lowest([names[tid] for tid in cycle]) for cycle in process["deadlocks"]]
    assert sorted(found) == sorted(map(from_lowest, target.facts["cycles"]))


@pytest.mark.parametrize("name", EVERY_PYTHON)
def test_holders_and_deadlocks_are_found_and_lookalikes_are_not(
    gilscope: Gilscope, workload: Callable[..., Workload], name: str
) -> None:
    target = workload("lock_knots.py", python=installed.python(name))
    before = target.wait_idle()
    process = dump(gilscope, target)
    assert target.schedstats() == before
    assert_knots(process, target)

    waits = waits_of(process)
    locks = {
        "plain-0": "Lock",
        "kinds-0": "Lock",
        "kinds-1": "mutex",
        "kinds-2": "RLock",
        "left": "Lock",
        "orphan": "RLock",
        "joiner": "join",
        "unnotified": "Condition",
        "second-importer": "import",
        "late-importer": "import",
    }
    assert {name: waits[name]["lock"] for name in locks} == locks
    assert {waits[name]["reason"] for name in locks} == {"lock"}
    assert waits["second-importer"]["resource"] == "knotted"
    assert (waits["timed"]["timeout"], waits["untimed"]["timeout"]) == (True, False)


def test_knots_are_the_same_in_a_container_and_after_a_stop(
    gilscope: Gilscope, workload: Callable[..., Workload]
) -> None:
    target = workload("lock_knots.py", under=OWN_PIDS)
    pid = dump(gilscope, target)["python_child"]

    def wait_for_state(state: str) -> None:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        wait_until(
            lambda: all(f"State:\t{state}" in (task / "status").read_text() for task in tasks),
            f"every thread to be in state {state}",
        )

    for number, state in [(0, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S")]:
        os.kill(pid, number)
        wait_for_state(state)
        assert_knots(dump(gilscope, "-p", pid), target)


def test_text_leads_with_the_deadlock(
    gilscope: Gilscope, workload: Callable[..., Workload]
) -> None:
    target = workload("lock_knots.py", "opposite_order", "abandoned")
    target.wait_idle()
    text = gilscope.run("dump", target).stdout
    first, second = (f"{name} ({target.facts['tids'][name]})" for name in ("plain-0", "plain-1"))
    lines = text.splitlines()
    assert lines[1] == "  DEADLOCK of 2 threads:"
    assert lines[2].startswith(f"    {first} waits for a Lock held by {second}, in nest (")
    assert "HOLDING a lock that 2 threads want" in text
    assert "an RLock whose owner is gone" in text


@pytest.mark.parametrize("name", ["debian", "3.15"])
def test_gil_can_be_part_of_a_deadlock(
    gilscope: Gilscope, workload: Callable[..., Workload], name: str
) -> None:
    target = workload("gil_and_mutex.py", python=installed.python(name)).get_going()
    cycles = wait_until(lambda: dump(gilscope, target)["deadlocks"], "the deadlock")
    assert sorted(only(cycles)) == sorted([target.facts["has-mutex"], target.facts["has-gil"]])


@pytest.mark.parametrize("name", ["3.8", "debian", "3.14t"])
def test_busy_locks_are_never_a_deadlock(
    gilscope: Gilscope, workload: Callable[..., Workload], name: str
) -> None:
    target = workload("lock_traffic.py", python=installed.python(name)).get_going()
    dumps = [dump(gilscope, target) for _ in range(25)]
    assert not any(process["deadlocks"] for process in dumps)
    waits = [wait for process in dumps for wait in waits_of(process).values() if wait]
    assert any(wait["lock"] == "Lock" and wait["holder_tid"] for wait in waits)


@pytest.mark.parametrize("name", ["3.8", "3.14", "musl"])
def test_each_sleep_has_its_reason_and_resource(
    gilscope: Gilscope, workload: Callable[..., Workload], tmp_path: Path, name: str
) -> None:
    target = workload("sleepers.py", tmp_path, python=installed.python(name))
    expected = target.facts["expected"]

    def seen() -> dict[str, list]:
        waits = waits_of(dump(gilscope, target))
        return {name: [waits[name]["reason"], waits[name]["resource"]] for name in expected}

    target.wait_idle()
    assert seen() == expected
    target.process.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    assert {reason for reason, _ in seen().values()} == {"stopped"}
    target.process.send_signal(signal.SIGCONT)
    target.wait_idle()
    assert seen() == expected


def test_unix_peers_are_found_in_another_network_namespace(
    gilscope: Gilscope, workload: Callable[..., Workload], tmp_path: Path
) -> None:
    target = workload("sleepers.py", tmp_path, "raise-loopback", under=["unshare", "--net"])
    target.wait_idle()
    waits = waits_of(dump(gilscope, target))
    assert waits["pair"]["reason"] == "pipe"
    assert waits["unix-client"]["resource"] == str(tmp_path / "socket")


@pytest.mark.parametrize("name", ["debian", "3.8", "3.14t"])
def test_native_frames_are_merged_with_pythons(
    gilscope: Gilscope, workload: Callable[..., Workload], name: str
) -> None:
    target = workload("lock_knots.py", "every_kind", python=installed.python(name))
    target.wait_idle()
    plain, native = (
        only(each for each in dump(gilscope, target, *flag)["threads"] if each["name"] == "kinds-1")
        for flag in ([], ["--native"])
    )
    functions = [frame["function"] for frame in native["stack"]]
    assert [frame for frame in native["stack"] if frame["line"]] == plain["stack"]
    inside = functions[: functions.index(plain["stack"][0]["function"])]
    assert any("pthread_mutex_lock" in function for function in inside)


@pytest.mark.parametrize("flags", [["-fno-omit-frame-pointer"], ["-O0"], []], ids=str)
def test_program_without_python_has_native_stacks_and_deadlocks(
    gilscope: Gilscope,
    workload: Callable[..., Workload],
    compile_c: Callable[..., Path],
    flags: list[str],
) -> None:
    target = workload(compile_c("own_mutex.c", *flags))
    target.wait_idle()
    process = dump(gilscope, target, "--native")
    assert process["deadlocks"] == [[target.pid]]
    functions = [frame["function"] for frame in only(process["threads"])["stack"]]
    assert functions[functions.index("lock_again") :][:3] == ["lock_again", "lock_once", "main"]
    assert "leave_traces" not in functions and functions[-1] == "_start"
