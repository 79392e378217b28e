"""Slow readers, outputs that are descriptors, resource limits, and the ways to name targets."""

import os
import re
import signal
import uuid
from collections.abc import Callable
from pathlib import Path

import pytest

from support import installed
from support.child import Child, Workload, wait_until
from support.contention import delay_ns
from support.outputs import Folded, Report
from support.pipes import fill, full_pipe, is_in_pipe_write
from support.tracer import Gilscope

Spawn = Callable[..., Child]
Start = Callable[..., Workload]


def test_stalled_reader_delays_no_interpreter_and_loses_no_report(
    gilscope: Gilscope, workload: Start
) -> None:
    contention = [installed.python(), "-B", installed.WORKLOADS / "contention.py"]
    target = workload("/bin/sh", "-c", 'echo ready; read go; exec "$@"', "-", *contention)
    with full_pipe() as (reader, pipe):
        tracer = gilscope.launch(target, "--json", 0.05, stdout=pipe, stderr=pipe)
        wait_until(lambda: is_in_pipe_write(tracer), "the Tracing line to stall")
        target.go()
        truth = target.wait_ready().run()
        target.finish()
        pipe.close()
        lines = [line.decode() for line in reader if line.strip()]
    tracer.wait()
    assert lines[0].startswith("Tracing")
    reports = [Report(line) for line in lines if line.startswith("{")]
    assert [each["start_ns"] for each in reports[1:]] == [each["end_ns"] for each in reports[:-1]]
    for rival in truth["threads"].values():
        rows = [row for each in reports for row in each.threads if row["tid"] == rival["tid"]]
        assert len(rows) > 1
        assert sum(row["gil_wait_ns"] or 0 for row in rows) > max(0.5 * delay_ns(rival), 0)


def test_reports_merge_once_the_backlog_is_full(gilscope: Gilscope, workload: Start) -> None:
    target = workload("idle_pool.py", 200)
    with full_pipe() as (reader, pipe):
        tracer = gilscope.start(target, "--json", "-d", 2, 0.001, stdout=pipe)
        maps = Path(f"/proc/{tracer.pid}/maps")
        wait_until(lambda: "bpf-map" not in maps.read_text(), "the trace to end")
        pipe.close()
        text = reader.read().decode()
    tracer.wait()
    assert len(text) < 5 << 20
    reports = [Report(line) for line in text.splitlines() if line]
    assert 2e9 <= sum(report.window_ns for report in reports) < 4e9


def test_second_signal_gives_up_a_stalled_fifo(
    gilscope: Gilscope, spawn: Spawn, tmp_path: Path
) -> None:
    fifo = tmp_path / "fifo.folded"
    os.mkfifo(fifo)
    with open(fifo, "r+b", buffering=0) as pipe:
        fill(pipe)
        tracer = gilscope.start("record", "-p", spawn("cat").pid, "-o", fifo)
        tracer.process.terminate()
        wait_until(lambda: is_in_pipe_write(tracer), "the write to stall")
        tracer.process.send_signal(signal.SIGINT)
        assert "nothing reads" in tracer.wait(1).stderr


def test_output_to_descriptors(gilscope: Gilscope, workload: Start, tmp_path: Path) -> None:
    target = workload("idle_pool.py", 1)
    script = f'"$@" -o >(cat > {tmp_path}/copy) && wait $!'
    arguments = ["record", target, "-d", 0.05, "-o", "/dev/stderr"]
    tracer = gilscope.run(*arguments, under=["bash", "-c", script, "-"])
    copy = (tmp_path / "copy").read_text()
    assert Folded.parse(copy).matching("serve") and copy in tracer.stderr
    assert "not open" in gilscope.refusal("record", target, "-o", "/dev/fd/63")


@pytest.mark.parametrize("limit", [4, 6, 7, 8, 24, 40])
def test_low_limit_on_open_files_is_named(
    gilscope: Gilscope, spawn: Spawn, tmp_path: Path, limit: int
) -> None:
    arguments = ["record", "-p", spawn("cat").pid, "-d", 0.01, "-o", tmp_path / "a.folded"]
    assert "ulimit -n" in gilscope.refusal(*arguments, under=["prlimit", f"--nofile={limit}"])


def test_low_limit_on_file_size_is_named(gilscope: Gilscope, spawn: Spawn, tmp_path: Path) -> None:
    target, under = ["-p", spawn("cat").pid, "-d", 0.01], ["prlimit", "--fsize=8"]
    complaint = gilscope.run("record", *target, "-o", tmp_path / "a.folded", under=under, status=1)
    assert "ulimit -f" in complaint.stderr and not os.listdir(tmp_path)
    with open(tmp_path / "out", "w") as out:
        assert "ulimit -f" in gilscope.run(*target, under=under, stdout=out, status=1).complaint()


def traced_pids(report: Report) -> set[int]:
    return {process["pid"] for process in report["processes"]}


def test_unquoted_pids_are_all_traced(gilscope: Gilscope, spawn: Spawn) -> None:
    pids = []
    while len(pids) < 3:
        pids += [pid for pid in [spawn("cat").pid] if pid > 300]
    assert traced_pids(gilscope.run("--json", "-p", *pids, 0.01, 1).report()) == set(pids)


def test_small_number_that_may_be_a_pid_is_refused(gilscope: Gilscope) -> None:
    script = '(sleep 60; :) & first=$!; (sleep 60; :) & "$@" $first $!'
    under = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "-"]
    assert "commas" in gilscope.refusal("-p", under=under, status=2)


def test_name_matches_command_lines_but_no_gilscope(gilscope: Gilscope, workload: Start) -> None:
    word = uuid.uuid4().hex
    pattern = f"(app|shop)-{word}|{word}-unused"
    wrapper = ["sh", "-c", '"$@"; exit $?', f"app-{word}"]
    assert "no command line matches" in gilscope.refusal("--name", pattern, under=wrapper)

    targets = [
        workload("/bin/sh", "-c", "echo ready; read go", f"{name}-{word}")
        for name in ("app", "shop")
    ]
    gilscope.start("--name", pattern, under=wrapper)
    tracer = gilscope.run("--json", "-d", 0.01, "--name", pattern, under=wrapper)
    assert traced_pids(tracer.report()) == {target.pid for target in targets}
    assert re.search(rf"^ +{targets[1].pid} /bin/sh .* shop-{word}$", tracer.stderr, re.M)
    assert "regular expression" in gilscope.refusal("dump", "--name", "(", status=2)
