"""`why` tells the causes apart, names the code at fault, and leaves healthy programs alone."""

import os
import signal
import subprocess

import pytest

from support import installed
from support.diagnosis import Diagnosis, assert_one_screen
from support.truth import assert_is_the_wait

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]
SECONDS = 1


@pytest.fixture
def ailing(workload):
    return lambda jobs, **options: workload("ailments.py", *jobs.split(), **options).get_going()


def diagnose(gilscope, target):
    return Diagnosis(gilscope.run("why", target, "-d", SECONDS, "--json"))


def screen(gilscope, *target):
    """The text on one line, so that a test does not depend on where it wraps."""
    text = gilscope.run("why", "-d", SECONDS, *target).stdout
    assert_one_screen(text)
    return " ".join(text.split())


def line_of(code):
    return (installed.WORKLOADS / "ailments.py").read_text().splitlines().index(f"    {code}") + 1


@pytest.mark.parametrize(
    ("jobs", "kind", "culprit"),
    [
        ("count count", "cpu-bound-threads", "count"),
        ("spell spell spell spell count", "cpu-bound-threads", "spell"),
        ("count tick", "convoy", "count"),
        ("spell echo echo echo", "convoy", "spell"),
        ("backtrack tick", "long-hold", "backtrack"),
        ("parse echo tick", "long-hold", "parse"),
        ("doze tick", "blocked-holding", "doze"),
        ("poll_briefly echo", "blocked-holding", "poll_briefly"),
        ("collect tick", "gc", "collect"),
    ],
)
def test_one_cause(gilscope, ailing, jobs, kind, culprit):
    target = ailing(jobs)
    diagnosis = diagnose(gilscope, target)
    assert diagnosis.culprits() == {kind: culprit}
    finding = diagnosis.finding(kind)
    assert finding["pid"] == target.pid
    assert finding["tid"] in target.facts["tids"][culprit]
    assert finding["file"] == str(installed.WORKLOADS / "ailments.py")


def test_collections_that_nobody_asked_for(gilscope, ailing):
    assert diagnose(gilscope, ailing("accumulate tick")).finding("gc")["function"] == "accumulate"


def test_mixed_stalls_each_name_their_own_culprit(gilscope, ailing, interpreter):
    diagnosis = diagnose(gilscope, ailing("doze backtrack collect tick", python=interpreter))
    expected = {"blocked-holding": "doze", "long-hold": "backtrack", "gc": "collect"}
    assert diagnosis.culprits() == expected
    assert diagnosis.finding("blocked-holding")["line"] == line_of("libc_with_gil.usleep(60_000)")
    assert sum(each["cost_ns"] for each in diagnosis.findings) <= 4 * diagnosis.window_ns


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ("count count doze", {"cpu-bound-threads": "count", "blocked-holding": "doze"}),
        ("count count count tick", {"cpu-bound-threads": "count", "convoy": "count"}),
    ],
)
def test_mixtures_with_computing_threads(gilscope, ailing, jobs, expected):
    assert diagnose(gilscope, ailing(jobs)).culprits() == expected


def test_cost_is_the_delay_that_the_waiter_measured(gilscope, workload):
    tracer, truth = gilscope.trace("why", workload("one_hold.py", 300_000), "--json")
    finding = Diagnosis(tracer).finding("blocked-holding")
    assert_is_the_wait(finding["cost_ns"], truth)
    assert (finding["function"], finding["tid"]) == ("hold", truth["holder"]["tid"])
    assert finding["waiting_at"]["function"] == "want"


def test_threads_that_share_one_cpu(gilscope, ailing):
    diagnosis = diagnose(gilscope, ailing("digest digest digest", under=ONE_CPU))
    assert [(each["kind"], each["function"]) for each in diagnosis.findings] == [
        ("cpu-starved", "digest")
    ]
    assert 1.9 < diagnosis.findings[0]["cost_ns"] / diagnosis.window_ns <= 3


def test_without_a_second_cpu_the_gil_costs_nothing(gilscope, ailing):
    diagnosis = diagnose(gilscope, ailing("count count count", under=ONE_CPU))
    assert [each["kind"] for each in diagnosis.findings] == ["cpu-starved"]
    assert "may use 1 CPU." in diagnosis.findings[0]["evidence"]


def test_busy_neighbours_outweigh_the_gil(gilscope, ailing):
    cpus = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]
    for _ in range(8):
        ailing("count", under=cpus)
    diagnosis = diagnose(gilscope, ailing("spell spell", under=cpus))
    assert diagnosis.findings[0]["kind"] == "cpu-starved"
    assert "waiting for a CPU" in diagnosis["verdict"]


@pytest.mark.parametrize(
    "jobs",
    ["digest digest", "compress tick", "count", "await_work " * 8, "tick echo"],
)
def test_look_alikes_are_left_alone(gilscope, ailing, jobs):
    assert diagnose(gilscope, ailing(jobs)).gil_findings == []


def test_text_names_the_caller_of_library_code(gilscope, ailing):
    target = ailing("parse tick")
    text = screen(gilscope, target)
    assert f"ailments.py:{line_of('json.loads(text)')})" in text
    assert "inside JSONDecoder.raw_decode (json/decoder.py:" in text
    assert f"in thread parse (tid {target.facts['tids']['parse'][0]})" in text
    assert "long-hold" in text and "Evidence" in text and "Remedy" in text


def test_an_idle_pool_is_told_where_it_sleeps(gilscope, ailing):
    target = ailing("await_work " * 8)
    target.wait_idle()
    text = screen(gilscope, target)
    assert text.startswith("Almost nothing ran.")
    assert "Waiting for work: 9.0 threads, most in await_work (" in text


def test_processes_are_kept_apart(gilscope, ailing):
    sick = [ailing("doze tick") for _ in range(5)]
    pids = ",".join(str(each.pid) for each in [*sick, ailing("await_work")])
    diagnosis = Diagnosis(gilscope.run("why", "-p", pids, "-d", SECONDS, "--json"))
    assert sorted((each["pid"], each["tid"]) for each in diagnosis.gil_findings) == sorted(
        (each.pid, each.facts["tids"]["doze"][0]) for each in sick
    )
    assert screen(gilscope, "-p", pids).count("blocked-holding") == 1


def test_free_threaded_collections_stop_the_world(gilscope, ailing):
    diagnosis = diagnose(gilscope, ailing("collect tick", python=installed.python("3.14t")))
    assert diagnosis.culprits() == {"gc": "collect"}
    assert "GIL disabled" in diagnosis["without_gil_figures"][0]["reason"]


def test_an_unsupported_python_gets_no_verdict(gilscope, workload, compile_c):
    text = screen(gilscope, workload(compile_c("future_python.c", "-rdynamic")))
    assert text.startswith("No verdict") and "unsupported" in text


def test_fail_on_does_not_pass_what_was_not_judged(gilscope, workload, compile_c):
    target = workload(compile_c("future_python.c", "-rdynamic"))
    tracer = gilscope.run("why", target, "-d", 0.1, "--fail-on", "gc", status=1)
    assert "--fail-on cannot pass" in tracer.stderr


def test_a_command_that_is_not_python_keeps_its_status(gilscope):
    tracer = gilscope.run("why", "--", "sh", "-c", "exit 3", status=3, stdin=subprocess.DEVNULL)
    assert "not CPython" in tracer.stdout
    assert "waiting for the GIL" not in tracer.stdout


def test_a_process_without_children_gets_no_hint(gilscope, ailing):
    assert "children" not in screen(gilscope, ailing("await_work"), "-d", 0.1, "--no-follow")


def test_a_stopped_process_gets_no_verdict(gilscope, ailing):
    target = ailing("count count")
    target.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED)
    text = screen(gilscope, target, "-d", 0.1)
    assert text.startswith(f"No verdict: process {target.pid} is stopped")


def test_a_wrapper_gets_no_verdict(gilscope, spawn):
    code = "import signal; print('up', flush=True); signal.pause()"
    wrapper = spawn("sh", "-c", '"$@"; true', "sh", installed.python(), "-c", code)
    wrapper.read_line("up")
    tracer = gilscope.run("why", "-p", wrapper.pid, "-d", 0.1, "--no-follow")
    assert tracer.stdout.split()[:2] == ["No", "verdict:"]
    assert (tracer.stdout + tracer.stderr).count("--no-follow") == 1
