"""Embedded, free-threaded and musl builds, and subinterpreters."""

import os
import shutil
from pathlib import Path

import pytest
from pytest import approx

from support import installed
from support.contention import BLAME, assert_blamed, assert_contended, delay_ns, rows
from support.truth import assert_is_the_wait, without_cpu_ns

CONTENTION = installed.WORKLOADS / "contention.py"
LINKS = {
    "static": ["-no-pie", "-rdynamic", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"],
    "static-stripped-unexported": ["-no-pie", "-s", "-l:libpython3.11.a", "-lm", "-lz", "-lexpat"],
    "shared": ["-lpython3.11"],
    "copy-relocation": ["-DCOPIES_RUNTIME", "-no-pie", "-fno-pie", "-lpython3.11"],
}


@pytest.fixture(params=installed.FREE_THREADED)
def free_threaded(request):
    return installed.python(request.param)


@pytest.mark.parametrize("link", LINKS)
def test_embedded_under_another_name(gilscope, workload, compile_c, source, link):
    target = workload(compile_c("embedder.c", *LINKS[link]), "-B", CONTENTION, env={})
    report, truth = gilscope.hist(target, *source)
    assert report.process()["comm"] == "embedder"
    assert_contended(report.process(), truth, source)


@pytest.fixture
def late_loader(workload, compile_c, tmp_path):
    """Has yet to load a libpython, whose name gives nothing away."""
    library = tmp_path / "plugin.so"
    shutil.copy(next(Path("/usr/lib").glob("*/libpython3.11.so")), library)
    program = installed.WORKLOADS / "thread_then_contention.py"
    return workload(compile_c("embedder.c", "-DLATE"), library, "-B", program, env={})


def load_and_contend(tracer, late_loader):
    late_loader.go()
    tracer.wait_measuring(late_loader.pid)
    return late_loader.wait_ready().run()


def test_loaded_by_dlopen_after_attach(gilscope, late_loader, source):
    tracer = gilscope.start("hist", late_loader, "--json", "-v", *source)
    assert "not Python" in tracer.tracing_line
    truth = load_and_contend(tracer, late_loader)
    assert_contended(tracer.stop().report().process(), truth, source)


def test_stacks_after_a_late_dlopen(gilscope, late_loader):
    tracer = gilscope.start("record", late_loader, *BLAME, "-v", "-o", "-")
    truth = load_and_contend(tracer, late_loader)
    assert_blamed(tracer.stop().folded(), truth, "rival")


def test_musl_waits(gilscope, workload, source):
    target = workload("contention.py", 0.4, python=installed.python("musl"))
    assert "musl/libc.so" in Path(f"/proc/{target.pid}/maps").read_text()
    report, truth = gilscope.hist(target, *source)
    assert_contended(report.process(), truth, source)


@pytest.mark.parametrize("view", ["gil-wait", "gil-blame"])
def test_musl_stacks_are_those_of_glibc(gilscope, workload, source, view):
    heaviest = []
    for libc in "musl", "debian":
        target = workload("one_hold.py", 200_000, python=installed.python(libc))
        stacks, truth = gilscope.record(target, "--view", view, *source)
        stack, microseconds = stacks.most_common(1)[0]
        assert_is_the_wait(microseconds * 1000, truth)
        # The two standard libraries lie in different directories.
        heaviest.append([frame.split(" (")[0] + frame.rpartition("/")[2] for frame in stack])
    assert heaviest[0] == heaviest[1]


def test_musl_lock_queue_is_sleep(gilscope, workload, source):
    target = workload("lock_queue.py", python=installed.python("musl"))
    report, truth = gilscope.hist(target, *source)
    queued_ns = sum(queuer["wall_ns"] for queuer in truth.values())
    assert sum(thread["gil_wait_ns"] for thread in report.threads) < 0.1 * queued_ns


def test_free_threaded_with_the_gil_off(gilscope, workload, free_threaded, source):
    target = workload("contention.py", python=free_threaded, env=os.environ | {"PYTHON_GIL": "0"})
    tracer, truth = gilscope.trace("hist", target, "--json", *source)
    process = tracer.report().process()
    assert "GIL disabled" in tracer.tracing_line
    assert (process["python"], process["gil"]) == (truth["python"], "disabled")
    for thread, rival in rows(process, truth):
        assert thread["gil_wait_ns"] is thread["gil_takes"] is None
        assert thread["on_cpu_ns"] == approx(rival["cpu_ns"], rel=0.1)


def test_free_threaded_with_the_gil_on(gilscope, workload, free_threaded, source):
    target = workload("contention.py", python=free_threaded, env=os.environ | {"PYTHON_GIL": "1"})
    report, truth = gilscope.hist(target, *source)
    assert_contended(report.process(), truth, source)


@pytest.fixture
def importer(workload, compile_c, free_threaded, tmp_path):
    headers = next(Path(free_threaded).parents[1].glob("include/python3.*t"))
    module = compile_c("needs_gil.c", "-shared", "-fPIC", f"-I{headers}")
    shutil.copy(module, tmp_path / "needs_gil.so")
    environment = {"PYTHONPATH": str(tmp_path)}
    return workload("gil_by_import.py", "needs_gil", python=free_threaded, env=environment)


def test_import_turns_the_gil_on(gilscope, importer, source):
    tracer = gilscope.start("hist", importer, "--json", *source)
    assert "GIL disabled" in tracer.tracing_line
    before, after = importer.run(), importer.run()
    assert (before["gil"], after["gil"]) == (False, True)
    process = tracer.stop().report().process()
    assert_contended(process, after, source)
    assert [thread["gil_waits"] for thread, _ in rows(process, before)] == [0, 0]


def test_blame_starts_when_an_import_turns_the_gil_on(gilscope, importer):
    tracer = gilscope.start("record", importer, *BLAME, "-o", "-")
    importer.run()
    after = importer.run()
    blame = tracer.stop().folded()
    assert_blamed(blame, after, "rival")
    assert not blame.matching("free-0") + blame.matching("free-1")


@pytest.mark.parametrize("view", ["offcpu", "wall"])
def test_waits_that_replace_the_gil_are_labelled(gilscope, workload, free_threaded, view):
    target = workload("free_threaded_waits.py", python=free_threaded)
    stacks, truth = gilscope.record(target, "--view", view)
    for job, label in ("stopped", "[stop-the-world]"), ("locked_out", "[object lock]"):
        assert stacks.weight(job, label) * 1000 >= max(0.9 * truth[job], 10_000_000)
    assert stacks.weight("queued") * 1000 >= max(0.9 * truth["queued"], 10_000_000)
    assert not stacks.matching("queued", "[object lock]")
    assert not stacks.matching("queued", "[stop-the-world]")
    assert not stacks.matching("locked_out", "[stop-the-world]")


@pytest.fixture(params=["3.12", "3.13", "3.14", "3.15"])
def with_own_gils(request):
    return installed.python(request.param)


@pytest.fixture
def subinterpreters(workload, with_own_gils):
    return workload("subinterpreters.py", python=with_own_gils)


def run_subinterpreters(target):
    target.go()
    return target.expect("contended"), target.truth()


def test_wait_on_return_from_a_subinterpreter(gilscope, workload, with_own_gils, source):
    report, truth = gilscope.hist(workload("interpreter_hopper.py", python=with_own_gils), *source)
    hopper = report.thread(truth["hopper"]["tid"])
    assert hopper["gil_waits"] > 0
    assert 0.9 * delay_ns(truth["hopper"]) <= hopper["gil_wait_ns"]


def test_waits_stay_with_their_subinterpreter(gilscope, subinterpreters, source):
    tracer = gilscope.start("hist", subinterpreters, "--json", *source)
    contended, truth = run_subinterpreters(subinterpreters)
    report = tracer.stop().report()
    assert_contended(report.process(), contended, source)
    loner = truth["loner"]
    thread = report.thread(loner["tid"])
    # On its way in and out, the loner shares the main GIL with the host.
    slack_ns = 0.05 * loner["wall_ns"] + without_cpu_ns(*truth.values())
    assert thread["gil_wait_ns"] < slack_ns
    if source:
        assert thread["gil_hold_ns"] == approx(loner["wall_ns"], abs=slack_ns)


def test_blame_stays_with_its_subinterpreter(gilscope, subinterpreters, source):
    tracer = gilscope.start("record", subinterpreters, *BLAME, "-o", "-", *source)
    contended, _ = run_subinterpreters(subinterpreters)
    blame = tracer.stop().folded()
    assert_blamed(blame, contended, "rival")
    assert not blame.matching("alone")


@pytest.mark.parametrize("imported", ["threading, gevent.monkey", "gevent.monkey"])
def test_the_main_thread_keeps_its_name_under_gevent(gilscope, spawn, imported):
    installed.require("/usr/lib/python3/dist-packages/gevent")
    program = f"import {imported}; gevent.monkey.patch_all(); import threading; input('ready\\n')"
    target = spawn(installed.python(), "-uc", program)
    target.read_line("ready")
    report = gilscope.run("hist", "-p", target.pid, "--json", "0.1", "1").report()
    assert report.thread(target.pid)["name"] == "MainThread"
