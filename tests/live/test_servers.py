"""Real servers and frameworks, as Debian ships them: the slow function is named in each."""

import contextlib
import http.client
import socket

import pytest

from support import installed
from support.child import TIMEOUT
from support.diagnosis import Diagnosis, assert_one_screen

CONTENTION = {"cpu-bound-threads", "convoy"}


def gunicorn(fd):
    options = f"--bind fd://{fd} --workers 2 --threads 4 --max-requests 20 --keep-alive 0"
    return [installed.tool("gunicorn"), *options.split(), "shop:application"]


def uwsgi(fd):
    options = f"--http-socket fd://{fd} --master --processes 2 --threads 4 --disable-logging"
    return [installed.tool("uwsgi-core"), "--plugin", "python3", *options.split(), "-w", "shop"]


@pytest.fixture
def serve(spawn, monkeypatch):
    """serve(command) starts a server on loopback, and returns it once wrk is loading it."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def start(command):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            host, port = listener.getsockname()
            fd = listener.fileno()
            server = spawn(*command(fd), pass_fds=[fd], cwd=installed.WORKLOADS)
        with contextlib.closing(http.client.HTTPConnection(host, port, TIMEOUT)) as client:
            client.request("GET", "/")
            assert client.getresponse().read() == b"ok", server
        spawn(installed.tool("wrk"), "-t1", "-c8", "-d20s", f"http://{host}:{port}/")
        return server

    return start


@pytest.mark.parametrize("command", [gunicorn, uwsgi])
def test_why_and_blame_name_the_slow_view(gilscope, serve, command):
    server = serve(command)
    target = ["-p", server.pid, "-f", "-d", 2]
    why = gilscope.launch("why", *target, "--json")
    text = gilscope.launch("why", *target)
    blame = gilscope.run("record", *target, "--view", "gil-blame", "-o", "-").folded()

    findings = Diagnosis(why.wait()).gil_findings
    assert findings[0]["kind"] in CONTENTION and findings[0]["function"] == "slow_view"
    workers = {each["pid"] for each in findings if each["function"] == "slow_view"}
    assert server.pid not in workers
    assert len(workers) >= 2
    assert_one_screen(text.wait().stdout)
    assert "slow_view (" in text.stdout
    assert blame.share("slow_view") > 0.5
    assert blame.weight("slow_view") > 10 * blame.weight("quick_view")


def test_workers_that_start_during_the_trace_are_diagnosed(gilscope, serve):
    server = serve(gunicorn)
    tracer = gilscope.start("why", "-p", server.pid, "-f", "-d", TIMEOUT, "--json")
    seen = server.stderr.count("Booting worker")
    booted = [server.read_line("", stderr=True)]
    while sum("Booting worker" in line for line in booted) < seen + 4:
        booted.append(server.read_line("", stderr=True))
    recycled = [int(line.split()[-1]) for line in booted if "Booting worker" in line][seen:]

    findings = Diagnosis(tracer.stop()).gil_findings
    assert {each["pid"] for each in findings if each["function"] == "slow_view"} & set(recycled)


def test_the_parent_alone_points_to_its_workers(gilscope, serve):
    tracer = gilscope.run("why", "-p", serve(uwsgi).pid, "-d", 0.1, "--no-follow")
    assert tracer.stdout.startswith("No verdict") and "leave out --no-follow" in tracer.stdout


def diagnose(gilscope, target, *options):
    return Diagnosis(gilscope.run("why", target, "-d", 1, "--json", *options))


def test_an_executor_delays_the_asyncio_loop(gilscope, workload):
    diagnosis = diagnose(gilscope, workload("frameworks.py", "asyncio").get_going())
    assert diagnosis.culprits() == {"convoy": "crunch"}
    assert diagnosis.finding("convoy")["thread"].startswith("asyncio_")


def test_greenlets_share_a_thread_and_never_wait_for_the_gil(gilscope, workload):
    target = workload("frameworks.py", "gevent").get_going()
    assert diagnose(gilscope, target).gil_findings == []
    cpu = gilscope.run("record", target, "-d", 0.5, "--view", "cpu", "-o", "-").folded()
    assert cpu.share("crunch") > 0.8


def test_each_multiprocessing_worker_has_its_own_gil(gilscope, workload):
    target = workload("frameworks.py", "multiprocessing")
    target.go()
    workers = target.expect("running")["workers"]
    findings = diagnose(gilscope, target, "-f").gil_findings
    assert sorted((each["pid"], each["kind"], each["function"]) for each in findings) == [
        (pid, "cpu-bound-threads", "crunch") for pid in sorted(workers)
    ]


def test_dask_threads_take_turns(gilscope, workload):
    diagnosis = diagnose(gilscope, workload("frameworks.py", "dask").get_going())
    worst = diagnosis.gil_findings[0]
    assert (worst["kind"], worst["function"]) == ("cpu-bound-threads", "crunch")


def test_a_distributed_worker_has_threads_that_take_turns(gilscope, workload, tmp_path):
    diagnosis = diagnose(gilscope, workload("frameworks.py", "distributed", tmp_path).get_going())
    finding = diagnosis.finding("cpu-bound-threads")
    assert finding["function"] == "crunch"
    assert finding["thread"].startswith("Dask-Default-Threads")
