"""`why` on real software: each planted fault is named and priced, and its remedy removes it."""

import os
import subprocess

import pytest

from support import installed, services
from support.diagnosis import FIRST_IN_LINE, Diagnosis

SECONDS = 2
TOLERANCE = 0.1
# Code that computes also keeps other threads from the GIL.
GIL_QUEUES = ("cpu-bound-threads", "convoy")
TWO_CPUS = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))]


@pytest.fixture
def diagnose(gilscope, tmp_path):
    """Keeps a recording, so that a failure can be looked into with `gilscope report`."""

    def run(server):
        options = ["-d", SECONDS, "--json", "-o", tmp_path / "run.gilscope"]
        return Diagnosis(gilscope.run("why", "-p", server.pid, *options))

    return run


@pytest.fixture
def neighbours(spawn):
    def start():
        for _ in range(2):
            spawn(*TWO_CPUS, "sh", "-c", "echo up; while :; do :; done").read_line("up")

    return start


def close_to(true_ns):
    return pytest.approx(true_ns, rel=TOLERANCE)


@pytest.fixture(scope="module")
def fastapi(tmp_path_factory):
    installed.require_privileges()
    stopwatch = services.Stopwatch(tmp_path_factory.mktemp("fastapi"))

    def uvicorn(fd):
        options = f"--fd {fd} --workers 2 --no-access-log --timeout-worker-healthcheck 60"
        return [*TWO_CPUS, installed.services("uvicorn"), "orders:app", *options.split()]

    with services.postgresql() as port:
        database = f"postgresql+psycopg2://test@{services.HOST}:{port}/postgres"
        with services.web_server(
            uvicorn, 2, env=stopwatch.environment(DATABASE=database)
        ) as server:
            server.stopwatch, server.database = stopwatch, f"{services.HOST}:{port}"
            yield server


# The clients, the finding, and its true cost as what was timed less what was not waiting.
FASTAPI_FAULTS = {
    "pool": (("/order", 16, 0), "lock", "get_order", "checkout", None),
    "logging": (("/audit", 8, 0), "lock", "AuditHandler.emit", "log", "emit"),
    "blocking": (("/quote", 1, 0.4), "loop-blocked", "fetch_rate", "fetch_rate", None),
    "computing": (("/invoice", 1, 0.5), "loop-blocked", "add_up", "add_up", None),
}
WAITS_IN_STEPS = {"fetch_rate": ("gil_wait", "run_queue"), "add_up": ("gil_wait",)}


def stubs_ns(stopwatch, window):
    """Computing steps that the window cuts to about 20 ms of CPU or less, which is not long."""
    steps = [(each, services.overlap_ns(each, window)) for each in stopwatch.stretches("add_up")]
    return sum(ns for each, ns in steps if each.cpu_ns * ns / (each.end_ns - each.start_ns) < 30e6)


@pytest.mark.parametrize("planted", [*FASTAPI_FAULTS, "all", "all beside neighbours"])
def test_fastapi(fastapi, diagnose, neighbours, planted):
    faults = [each for name, each in FASTAPI_FAULTS.items() if planted.split()[0] in (name, "all")]
    if "neighbours" in planted:
        neighbours()
    with services.clients(fastapi.port, *(each[0] for each in faults)):
        diagnosis = diagnose(fastapi)

    named = {each for each in diagnosis.named() if len(faults) == 1 or each[0] not in GIL_QUEUES}
    assert named == {each[1:3] for each in faults}
    for _, kind, function, timed, less in faults:
        true_ns = fastapi.stopwatch.wall_ns(timed, diagnosis)
        true_ns -= fastapi.stopwatch.wall_ns(less, diagnosis)
        found_ns = diagnosis.cost_ns(kind, function=function)
        # The stopwatch runs on while a step waits to go on, which is not the step's own doing.
        found_ns += sum(
            each["ns"]
            for each in diagnosis["time"]
            if each["function"] == function and each["state"] in WAITS_IN_STEPS.get(function, ())
        )
        least_ns = true_ns - (stubs_ns(fastapi.stopwatch, diagnosis) if timed == "add_up" else 0)
        assert (1 - TOLERANCE) * least_ns <= found_ns <= (1 + TOLERANCE) * true_ns, function
    if planted == "pool":
        assert diagnosis.gil_findings[0]["resource"] == fastapi.database


def test_repaired_fastapi(fastapi, diagnose):
    # The queued log must be able to keep up.
    loads = [("/order", 6, 0), ("/audit", 4, 0.2), ("/quote", 1, 0.4), ("/invoice", 1, 0.5)]
    with services.clients(fastapi.port, *((f"{path}?repaired=1", *rest) for path, *rest in loads)):
        diagnosis = diagnose(fastapi)
    assert diagnosis.gil_findings == []
    first = diagnosis.working()[0]
    assert (first["function"], first["resource"]) == ("get_order", fastapi.database)


@pytest.fixture(scope="module")
def bookshop(tmp_path_factory):
    """The site-packages directory of the installed application."""
    installed.require_privileges()
    return services.install_package("bookshop", tmp_path_factory.mktemp("bookshop"))


def gunicorn(bookshop, stopwatch, workers, threads):
    def command(fd):
        options = f"--bind fd://{fd} --workers {workers} --threads {threads} --no-control-socket"
        return [*TWO_CPUS, installed.services("gunicorn"), *options.split(), "bookshop.site"]

    return services.web_server(command, workers, env=stopwatch.environment(bookshop), cwd="/")


@pytest.fixture(scope="module")
def django(bookshop, tmp_path_factory):
    stopwatch = services.Stopwatch(tmp_path_factory.mktemp("django"))
    with gunicorn(bookshop, stopwatch, 1, 12) as server:
        server.stopwatch = stopwatch
        yield server


def assert_stock_lock(diagnosis, stopwatch, entry_point):
    finding = diagnosis.finding("lock")
    assert [each["function"] for each in finding["path"]] == [entry_point, "check_stock"]
    assert finding["inside"]["function"] == "ask_warehouse"
    true_ns = stopwatch.wall_ns("stock_call", diagnosis) - stopwatch.wall_ns(
        "stock_held", diagnosis
    )
    # The stopwatch runs on while a woken waiter queues for a CPU or the GIL.
    waking = diagnosis.working("gil_wait", "run_queue")
    waking_ns = sum(each["ns"] for each in waking if each["function"] == "check_stock")
    assert finding["cost_ns"] + waking_ns == close_to(true_ns)


def assert_turns(diagnosis, function, true_ns=None):
    assert diagnosis.finding("cpu-bound-threads")["function"] == function
    if true_ns:
        assert diagnosis.queueing_ns(*GIL_QUEUES) == close_to(true_ns)


@pytest.mark.parametrize("planted", ["prices", "stock", "prices stock", "prices stock neighbours"])
def test_django(django, diagnose, neighbours, planted):
    if "neighbours" in planted:
        neighbours()
    loads = [each for each in [("/prices", 4, 0), ("/stock", 8, 0)] if each[0][1:] in planted]
    with services.clients(django.port, *loads) as requests:
        diagnosis = diagnose(django)

    if "stock" in planted:
        assert_stock_lock(diagnosis, django.stopwatch, "stock")
    if planted == "prices":
        # The clients also wait while no thread has their request, so they give only an upper bound.
        latency_ns = sum(services.overlap_ns(each, diagnosis) for each in requests)
        cpu_ns = django.stopwatch.cpu_ns("price_list", diagnosis)
        true_ns = django.stopwatch.off_cpu_ns("price_list", diagnosis)
        in_view = [
            each
            for each in diagnosis.working("gil_wait", "run_queue")
            if each["function"] == "price_list"
        ]
        assert sum(each["ns"] for each in in_view) == close_to(true_ns)
        cost_ns = diagnosis.queueing_ns(*GIL_QUEUES)
        assert (1 - TOLERANCE) * true_ns <= cost_ns <= (1 + TOLERANCE) * (latency_ns - cpu_ns)
        assert_turns(diagnosis, "price_list")
    elif "prices" in planted:
        assert_turns(diagnosis, "price_list")
    assert {function for _, function in diagnosis.named()} <= {"price_list", "check_stock"}


def test_repaired_django(django, bookshop, diagnose, tmp_path):
    with services.clients(django.port, ("/stock?repaired=1", 4, 0)):
        assert diagnose(django).gil_findings == []
    with (
        gunicorn(bookshop, services.Stopwatch(tmp_path), 2, 1) as server,
        services.clients(server.port, ("/prices", 4, 0)),
    ):
        diagnosis = diagnose(server)
    assert diagnosis.gil_findings == []
    assert diagnosis.working()[0]["function"] == "price_list"


@pytest.fixture
def celery(bookshop, diagnose, tmp_path):
    """celery(pool, *calls) diagnoses a worker while it runs those tasks."""

    def run(pool, *calls):
        stopwatch = services.Stopwatch(tmp_path)
        broker = tmp_path / f"broker-{pool}"
        broker.mkdir()
        environment = stopwatch.environment(bookshop, BROKER=broker)
        code = ";".join(["from bookshop.tasks import *", *calls])
        subprocess.run([installed.services(), "-c", code], env=environment, check=True, timeout=60)
        options = f"-A bookshop.tasks worker -P {pool} -c {len(calls)} --without-mingle"
        command = [*TWO_CPUS, installed.services("celery"), *options.split(), "--without-gossip"]
        timed = {"export_catalogue" if "export" in call else "stock_call" for call in calls}
        with services.running(*command, env=environment, cwd=tmp_path) as worker:
            for name in timed:
                stopwatch.wait_for(name, len(calls))
            diagnosis = diagnose(worker)
            for name in timed:
                stopwatch.wait_for(name, len(calls))
        return diagnosis, stopwatch

    return run


EXPORTS, RESTOCKS = ["export_catalogue.delay()"] * 3, ["restock.delay(False)"] * 8


def test_celery_threads_that_compute(celery):
    diagnosis, stopwatch = celery("threads", *EXPORTS)
    true_ns = stopwatch.off_cpu_ns("export_catalogue", diagnosis)
    assert_turns(diagnosis, "export_catalogue", true_ns)


def test_celery_tasks_that_share_a_lock(celery):
    diagnosis, stopwatch = celery("threads", *RESTOCKS)
    assert diagnosis.named() == {("lock", "check_stock")}
    assert_stock_lock(diagnosis, stopwatch, "restock")


def test_celery_with_both_beside_neighbours(celery, neighbours):
    neighbours()
    diagnosis, stopwatch = celery("threads", *EXPORTS, *RESTOCKS)
    assert_turns(diagnosis, "export_catalogue")
    assert_stock_lock(diagnosis, stopwatch, "restock")


def test_repaired_celery(celery):
    diagnosis, _ = celery("prefork", *EXPORTS[:2], *["restock.delay(True)"] * 2)
    assert diagnosis.gil_findings == []
    assert {each["function"] for each in diagnosis.working()[:4]} == {
        "export_catalogue",
        "ask_warehouse",
    }


@pytest.fixture
def numpy(diagnose, tmp_path):
    def run(job, processes, threads, under=(), **variables):
        stopwatch = services.Stopwatch(tmp_path)
        command = [installed.services(), services.SOURCES / "matrices.py", job, processes, threads]
        with services.running(
            *under, *TWO_CPUS, *command, env=stopwatch.environment(**variables)
        ) as parent:
            stopwatch.wait_for(job, 10 * processes)
            diagnosis = diagnose(parent)
            stopwatch.wait_for(job, 2 * threads)
        return diagnosis, stopwatch

    return run


def test_a_blas_pool_in_each_worker(numpy):
    diagnosis, stopwatch = numpy("multiply", 2, 1)
    queued_ns = sum(
        each["ns"] for each in diagnosis.working("run_queue") if each["function"] == "multiply"
    )
    assert queued_ns == close_to(stopwatch.off_cpu_ns("multiply", diagnosis))
    assert {(each["kind"], each["cause"], each["function"]) for each in diagnosis.findings} == {
        ("cpu-starved", "own-threads", "multiply")
    }
    assert "OPENBLAS_NUM_THREADS=1" in diagnosis.findings[0]["advice"]

    diagnosis, _ = numpy("multiply", 2, 1, OPENBLAS_NUM_THREADS=1)
    assert all(each.get("cause") == "neighbours" for each in diagnosis.findings)


def test_threads_of_small_numpy_calls(numpy):
    diagnosis, stopwatch = numpy("nudge", 1, 4, FIRST_IN_LINE, OPENBLAS_NUM_THREADS=1)
    assert diagnosis.named() == {("thrashing", "nudge")}
    true_ns = stopwatch.off_cpu_ns("nudge", diagnosis)
    assert diagnosis.queueing_ns("thrashing") == close_to(true_ns)

    diagnosis, _ = numpy("nudge", 1, 1, OPENBLAS_NUM_THREADS=1)
    assert diagnosis.gil_findings == []
