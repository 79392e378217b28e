"""Each sleep's reason and resource, and the thread that ended each lock wait."""

import json
import os
import tempfile
from collections import Counter
from typing import Any

import pytest

from support import installed
from support.timeline import Timeline

EVERY_PYTHON = [*installed.INTERPRETERS, *installed.FREE_THREADED, "musl"]


def time_rows(tracer: Any) -> Any:
    return json.loads(tracer.stdout)["time"]


def spent(rows: Any, function: str, state: str) -> Counter[Any]:
    """Nanoseconds by reason and resource."""
    total: Counter[Any] = Counter()
    for row in rows:
        if (row["function"], row["state"]) == (function, state):
            total[row["reason"], row["resource"]] += row["ns"]
    return total


@pytest.mark.parametrize("python", EVERY_PYTHON)
def test_reasons_and_resources(gilscope: Any, workload: Any, python: str, tmp_path: Any) -> None:
    target = workload("every_sleep.py", tmp_path, python=installed.python(python))
    target.wait_idle()
    tracer, truth = gilscope.trace("why", target, "--json", "--no-follow", "-d", "60")
    for function, expected in target.facts["expected"].items():
        slept = spent(time_rows(tracer), function, "sleep")
        # One thread sleeps for the whole trace, and the other for most of what the workload timed.
        assert slept[tuple(expected)] >= 0.9 * slept.total() > truth["slept_ns"], (function, slept)


@pytest.mark.parametrize("python", EVERY_PYTHON)
def test_lock_waits_are_blamed_on_the_keeper(gilscope: Any, workload: Any, python: str) -> None:
    target = workload("lock_handovers.py", python=installed.python(python))
    blame, truth = gilscope.record(target, "--view", "lock-blame")
    for kind in [name for name in truth if not name.endswith("-keeper")]:
        blamed_ns = 1000 * blame.weight(f"{kind}-keeper", f"keeps_{kind}")
        assert truth[kind]["least_ns"] <= blamed_ns <= 1.02 * truth[kind]["most_ns"], (kind, blame)


@pytest.mark.parametrize("python", ["debian", "3.14t"])
def test_kinds_of_work(gilscope: Any, workload: Any, python: str) -> None:
    # The build directory is on a disk, which a temporary directory need not be.
    with tempfile.TemporaryDirectory(dir=installed.BINARY.parent) as directory:
        target = workload("kinds_of_work.py", directory, python=installed.python(python))
        rows = time_rows(gilscope.trace("why", target, "--json", "-d", "60")[0])
    for function, reason in [
        ("interprets", "python"),
        ("hashes", "native"),
        ("collects", "gc"),
        ("reads_zeroes", "kernel"),
    ]:
        assert spent(rows, function, "on_cpu").most_common(1)[0][0] == (reason, None), rows
    assert spent(rows, "syncs", "sleep")["disk", f"{os.path.realpath(directory)}/synced"], rows


def test_a_pipes_reader_is_woken_by_the_writers_function(
    gilscope: Any, workload: Any, tmp_path: Any
) -> None:
    target = workload("slow_writer.py")
    _, truth = gilscope.trace("record", target, "--exact", "-o", tmp_path / "run.json")
    timeline = Timeline(tmp_path / "run.json")
    wakers = Counter(
        (marker.fields.get("waker"), marker.fields.get("wakerFunction", "").split(" (")[0])
        for marker in timeline.markers("Off CPU", "reader")
        if marker.fields.get("reason") == "pipe"
    )
    assert wakers == {(truth["writer"]["tid"], "send"): truth["writer"]["writes"]}


def test_page_faults_are_the_threads_own(gilscope: Any, workload: Any) -> None:
    report, truth = gilscope.hist(workload("fresh_pages.py"))
    assert truth["toucher"]["faults"] >= 5000
    for name, own in truth.items():
        assert own["faults"] <= report.thread(name)["page_faults"] <= own["faults"] + 200
    assert report.thread("MainThread")["page_faults"] <= 200
