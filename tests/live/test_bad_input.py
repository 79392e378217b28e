"""Each mistake gets one clear line. Those that need another kernel are in tests/vm."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from support.child import wait_until
from support.pipes import full_pipe, is_in_pipe_write

WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.fixture
def target(workload):
    return workload("spinners.py", 2, 0.1)


def test_no_such_process(gilscope):
    pid = int(Path("/proc/sys/kernel/pid_max").read_text()) - 1
    while Path(f"/proc/{pid}").exists():
        pid -= 1
    complaint = gilscope.refusal("-p", pid)
    assert str(pid) in complaint and re.search("no (such )?process", complaint, re.I)


def test_thread_id_is_answered_with_its_process(gilscope, target):
    complaint = gilscope.refusal("-p", target.facts["spinner-0"])
    assert "thread" in complaint and str(target.pid) in complaint


def test_process_that_is_already_a_zombie(gilscope, spawn):
    zombie = spawn("true")
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert str(zombie.pid) in gilscope.refusal("-p", zombie.pid)


def test_no_privileges(gilscope, target):
    assert re.search("sudo|root", gilscope.refusal(target, under=WITHOUT_CAPABILITIES))


def test_kernel_is_judged_by_its_features_and_not_its_version(gilscope, spawn, target):
    under = ["setarch", "--uname-2.6"]
    assert spawn(*under, "uname", "-r").wait().stdout.startswith("2.6.")
    assert gilscope.run("record", target, "-d", 0.01, "-o", "-", under=under).folded()


def test_libbpf_speaks_only_when_asked(gilscope, target):
    assert "libbpf" not in gilscope.run(target, 0.01, 1).stderr
    assert "libbpf" in gilscope.run(target, "-v", 0.01, 1).stderr


def test_unsupported_python_gets_the_cpu_side(gilscope, workload, compile_c, source):
    target = workload(compile_c("future_python.c", "-rdynamic"))
    tracer = gilscope.run(target, "--json", *source, 0.05, 1)
    report = tracer.report()
    assert report.process()["gil"] == "unsupported"
    assert report.thread(target.pid)["gil_wait_ns"] is None
    assert report.thread(target.pid)["wall_ns"] == report.window_ns
    assert "3.99" in tracer.stderr and "support" in tracer.stderr


@pytest.mark.parametrize(
    "mistake",
    [
        "--no-such-flag",
        "-Z",
        "0",
        "soon",
        "1x",
        "nan",
        "inf",
        "1e30",
        "1 0",
        "1 1.5",
        "1 1 surplus",
        "-p abc",
        "-p 0",
        "-p -5",
        "-p 99999999999999999999",
    ],
)
def test_usage_error_names_the_mistake(gilscope, target, mistake):
    words = mistake.split()
    tracer = gilscope.run("hist", target, *words, status=2)
    assert tracer.stdout == ""
    complaint, *hint = tracer.stderr.splitlines()
    assert words[-1].lstrip("-") in complaint
    assert "--help" in tracer.stderr and len(hint) <= 2


def test_help_for_a_command(gilscope):
    assert gilscope.run("help", "diff").stdout == gilscope.run("diff", "--help").stdout


def test_two_kinds_of_target(gilscope, target):
    assert "-p" in gilscope.run(target, "--", "true", status=2).stderr


def test_command_that_does_not_exist(gilscope):
    tracer = gilscope.run("--", "/no/such/command", status=127)
    assert "/no/such/command" in tracer.complaint()


def test_closed_pipe(gilscope, target):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end) as pipe:
        assert "pipe" in gilscope.run(target, 0.01, stdout=pipe, status=1).complaint()


def test_full_disk(gilscope, target):
    with open("/dev/full", "w") as full:
        assert "space" in gilscope.run(target, 0.01, stdout=full, status=1).complaint()


@pytest.mark.parametrize("killed", [False, True], ids=["exits", "killed"])
def test_target_that_ends_gets_its_final_report(gilscope, target, source, killed):
    tracer = gilscope.start(target, "--json", *source, 60)
    truth = target.run()
    if killed:
        target.stop(signal.SIGKILL, status=-signal.SIGKILL)
    else:
        target.finish()
    report = tracer.wait().report()
    assert report.process()["exited"]
    for name, spinner in truth.items():
        thread = report.thread(spinner["tid"])
        assert thread["name"] == name
        assert thread["on_cpu_ns"] >= spinner["cpu_ns"]
        assert thread["gil_waits"] > 0


def test_ctrl_c_works_when_nothing_reads_the_output(gilscope, target):
    with full_pipe() as (_, pipe):
        tracer = gilscope.start(target, 0.001, stdout=pipe)
        wait_until(lambda: is_in_pipe_write(tracer), "the write to stall")
        assert "nothing reads" in tracer.stop(status=1).complaint()


def test_closed_stderr_does_not_reach_the_output_file(gilscope, target, tmp_path):
    path = tmp_path / "run.json"
    closed = ["sh", "-c", 'exec "$@" 2>&-', "sh"]
    gilscope.run("record", target, "-d", 0.01, "-o", path, under=closed)
    assert json.loads(path.read_text())["threads"]
