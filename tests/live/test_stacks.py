"""Python and kernel stacks, against the workloads' own tracebacks."""

import json
import re

import pytest
from pytest import approx

from support import installed

DEPTH_LIMIT = 512


@pytest.fixture(params=installed.INTERPRETERS + installed.FREE_THREADED)
def python(request):
    return installed.python(request.param)


def as_folded(traceback):
    return tuple(f"{function} ({file}:{line})" for function, file, line in traceback)


def parked_frames(folded, thread):
    """The frames under which a thread of parked.py blocked for good."""
    asleep = folded.matching(thread, "park", "[sleep]")
    return max(asleep, key=asleep.get)[1:-1]


@pytest.mark.parametrize("blocked", ["before", "after"])
def test_frames_equal_the_traceback(gilscope, workload, python, blocked):
    folded, truth = gilscope.record(workload("parked.py", blocked, python=python))
    del truth["tids"]

    too_deep = as_folded(truth.pop("too-deep"))
    assert parked_frames(folded, "too-deep") == ("[truncated]", *too_deep[-DEPTH_LIMIT:])

    hostile = parked_frames(folded, "hostile")
    assert len(hostile) == len(truth.pop("hostile"))
    assert hostile[-2].startswith(r"""a\x3bb\x0a"c"\x1b[31m (/d\x3be\x0a'f'\x1b[0m�.py:""")

    assert len(truth["deep"]) > 500
    for thread, traceback in truth.items():
        assert parked_frames(folded, thread) == as_folded(traceback)


@pytest.mark.parametrize("version", ["debian", "3.8", "3.9", "3.10", "3.12", "3.13", "3.14"])
def test_frames_agree_with_py_spy(gilscope, workload, spawn, version):
    target = workload("parked.py", "after", "plain", python=installed.python(version))
    folded, truth = gilscope.record(target)
    dump = spawn(installed.tool("py-spy"), "dump", "--json", "--full-filenames", "-p", target.pid)
    threads = {each["os_thread_id"]: each["frames"] for each in json.loads(dump.wait().stdout)}
    for thread in truth["tids"]:
        # py-spy shows plain names, and the shim under __init__ from 3.13.
        frames = [
            frame for frame in threads[truth["tids"][thread]] if frame["filename"] != "__init__"
        ]
        theirs = [(frame["name"], frame["filename"], frame["line"]) for frame in reversed(frames)]
        ours = [re.sub(r"^\S*\.", "", frame) for frame in parked_frames(folded, thread)]
        assert tuple(ours) == as_folded(theirs)


def test_code_at_a_reused_address_never_takes_an_old_name(gilscope, workload, interpreter):
    folded, truth = gilscope.record(workload("recycled_code.py", 300, python=interpreter))
    assert truth["addresses"] < 100
    calls = {
        (stack[-3].split()[0], stack[-2])
        for stack in folded.matching("[sleep]")
        if stack[-2].startswith("job_")
    }
    assert calls == {
        ("odd" if number % 2 else "even", f"job_{number:04} (<string>:{2 + number % 2})")
        for number in range(300)
    }


@pytest.mark.parametrize("version", ["3.8", "debian", "3.13"])
def test_hot_codes_successor_sleeps_under_its_own_name(gilscope, workload, version):
    target = workload("hot_then_replaced.py", python=installed.python(version))
    folded, truth = gilscope.record(target)
    assert truth["reused"]
    for path in truth["successors"]:
        assert folded.weight(f"<module> ({path}:1)") >= 0.9e6 * truth["nap_s"], path[-20:]


def test_a_dominant_stack_survives_among_thirty_thousand(gilscope, workload):
    folded, truth = gilscope.record(workload("many_paths.py", 15), "--view", "offcpu", "--exact")
    assert len(folded.matching("branch")) >= 30_000
    assert folded.weight("dominant") == approx(truth["dominant_ns"] / 1000, rel=0.02)


def test_damaged_frames_keep_their_time_under_a_label(gilscope, workload, python):
    folded, _ = gilscope.record(workload("corrupt_frames.py", python=python))
    asleep = folded.matching("sleep_with_damaged_caller", "[sleep]")
    asleep = [stack for stack, microseconds in asleep.items() if microseconds > 40_000]
    shapes = {tuple(frame.split(" (")[0] for frame in stack[1:-2]) for stack in asleep}
    assert shapes == {
        ("[truncated]", *["cyclic"] * (DEPTH_LIMIT - 1)),
        ("[torn]", "dangling"),
        ("[torn]",),
    }


@pytest.mark.parametrize("blocked", ["before", "after"])
def test_kernel_frames_follow_pythons_without_the_tracers(gilscope, workload, blocked):
    folded, truth = gilscope.record(workload("parked.py", blocked), "--kernel")
    python_frames = as_folded(truth["generator"])
    frames = parked_frames(folded, "generator")
    assert frames[: len(python_frames)] == python_frames
    assert any("futex_wait" in frame for frame in frames[len(python_frames) :])
    assert not [frame for stack in folded for frame in stack if re.search("bpf_|traceiter", frame)]


@pytest.mark.parametrize("blocked", ["before", "after"])
def test_native_frames_come_between_pythons_in_call_order(gilscope, workload, python, blocked):
    folded, truth = gilscope.record(workload("parked.py", blocked, python=python), "--native")
    expected = as_folded(truth["sort-key"])
    frames = parked_frames(folded, "sort-key")
    assert tuple(frame for frame in frames if frame in expected) == expected
    assert not [frame for frame in frames if frame.startswith(("[", "_PyEval_EvalFrameDefault"))]
    outermost, caller, callee = (frames.index(expected[index]) for index in (0, -2, -1))
    assert outermost > 0 and caller + 1 < callee < len(frames) - 1
