"""Steps that block an event loop are found and timed, and nothing else is taken for one."""

import json
from typing import Any

import pytest
from pytest import approx

from support import installed
from support.timeline import Timeline

LOOPS = ["uvloop", "trio", "gevent"]
STEP_NS = 100_000_000  # the workload's long steps take more, and nothing else in it should


def python_for(loop: str) -> str:
    return str(installed.services() if loop in LOOPS else installed.python(loop))


def start(workload: Any, loop: str) -> Any:
    library = loop if loop in LOOPS else "asyncio"
    return workload("blocked_loops.py", library, python=python_for(loop))


def assert_steps_are(found: list[tuple[Any, int]], truth: dict[str, list[int]]) -> None:
    """`found` holds the function names in each step's stack, and its length."""
    assert len(found) == len(truth), found
    for function, (length_ns,) in truth.items():
        lengths = [ns for functions, ns in found if function in functions]
        assert lengths == [approx(length_ns, rel=0.25)], (function, found)


@pytest.mark.parametrize("loop", [*installed.INTERPRETERS, *installed.FREE_THREADED, *LOOPS])
def test_timeline_marks_each_long_step(
    gilscope: Any, workload: Any, loop: str, tmp_path: Any
) -> None:
    path = tmp_path / "timeline.json"
    _, truth = gilscope.trace("record", start(workload, loop), "-o", path)
    steps = [(step.stack, step.ns) for step in Timeline(path).markers("Event Loop Blocked")]
    assert_steps_are([step for step in steps if step[1] >= STEP_NS], truth)


def loop_stalls(tracer: Any) -> list[Any]:
    entries = map(json.loads, tracer.stdout.splitlines())
    return [entry for entry in entries if entry["type"] == "loop_stall"]


def functions(entry: Any) -> list[str]:
    return [frame["function"] for frame in entry["stack"]]


@pytest.mark.parametrize("loop", ["debian", *LOOPS])
def test_stalls_reports_each_long_step(gilscope: Any, workload: Any, loop: str) -> None:
    tracer, truth = gilscope.trace("stalls", start(workload, loop), "--json")
    ended = [entry for entry in loop_stalls(tracer) if not entry["ongoing"]]
    assert_steps_are([(functions(entry), entry["duration_ns"]) for entry in ended], truth)


def test_loop_that_was_stuck_before_the_trace(gilscope: Any, workload: Any) -> None:
    target = workload("stuck_loop.py")
    target.wait_idle()
    tracer = gilscope.start("stalls", target, "--json")
    tracer.read_line("{")
    target.run()
    first, *_, last = loop_stalls(tracer.stop())
    assert first["ongoing"] and not last["ongoing"]
    assert "stuck" in functions(first) and "stuck" in functions(last)
    assert first["start_ns"] == last["start_ns"]
