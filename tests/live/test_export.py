"""gilscope export, checked by promtool, node_exporter and Prometheus themselves."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from support import installed
from support.child import wait_until
from support.outputs import only
from support.truth import held_for, without_cpu_ns

UNIT = installed.ROOT / "tools/packaging/gilscope-export.service"
STATES = "gilscope_thread_seconds_total"
WAITS = "gilscope_gil_wait_seconds"
SLEEP = "gilscope_sleep_seconds_total"
TIMESTAMP = "gilscope_last_report_timestamp_seconds"
NOBODY = 65534


class Metrics:
    def __init__(self, path):
        self.text = path.read_text() if path.exists() else ""
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)\{(.*)\} (\S+)$", self.text, re.M)
        ]

    def select(self, name, **wanted):
        return [
            (labels, value)
            for found, labels, value in self.samples
            if found == name and all(labels.get(key) == str(wanted[key]) for key in wanted)
        ]

    def value(self, name, **wanted):
        return only(self.select(name, **wanted))[1]

    def pids(self):
        return {labels["pid"] for labels, _ in self.select(STATES)}

    def checked(self):
        command = [installed.tool("promtool"), "check", "metrics"]
        subprocess.run(command, input=self.text.encode(), check=True, timeout=60)
        return self


@pytest.fixture
def file(tmp_path):
    (tmp_path / "textfiles").mkdir()
    return tmp_path / "textfiles/gilscope.prom"


def metrics_when(file, condition, what):
    return wait_until(lambda: (now := Metrics(file)).text and condition(now) and now, what)


def assert_is_the_hold(waited: float, truth: dict[str, dict[str, int]]) -> None:
    """The sum over all threads, which also wait for one that holds the GIL and has no CPU."""
    assert 1e9 * waited == held_for(truth["holder"]["hold_ns"], *truth.values())


def test_one_long_wait_is_counted_in_its_state_and_its_bucket(gilscope, workload, file):
    target = workload("one_hold.py", 200_000)
    _, truth = gilscope.trace("export", target, "--textfile", file, 0.02)
    metrics = Metrics(file).checked()
    assert_is_the_hold(metrics.value(STATES, pid=target.pid, state="gil_wait"), truth)
    assert_is_the_hold(metrics.value(f"{WAITS}_sum"), truth)
    slept_ns = 1e9 * metrics.value(SLEEP, reason="timer")
    assert slept_ns >= 0.99 * 220e6 - without_cpu_ns(truth["holder"])
    by_reason = sum(value for _, value in metrics.select(SLEEP))
    assert by_reason == pytest.approx(metrics.value(STATES, state="sleep"), rel=0.01)
    assert metrics.value("gilscope_lost_total", reason="events") == 0
    assert metrics.value("gilscope_process_info", service="workloads/one_hold.py") == 1
    assert metrics.value(f"{WAITS}_count") - metrics.value(f"{WAITS}_bucket", le="0.131072") == 1
    assert metrics.value("gilscope_threads") == 3
    assert metrics.value("gilscope_tracing") == 0
    assert os.listdir(file.parent) == [file.name]


def test_sleep_is_counted_by_its_reason(
    gilscope: Any, workload: Any, file: Path, tmp_path: Path
) -> None:
    target = workload("every_sleep.py", tmp_path)
    target.wait_idle()
    gilscope.start("export", target, "--textfile", file, 0.05)
    target.run()
    target.wait_idle()
    # Two threads sleep in each way, and the main thread reads its input.
    threads = Counter(2 * [reason for reason, _ in target.facts["expected"].values()] + ["pipe"])

    def read_after(unix_time: float) -> Any:
        return metrics_when(file, lambda now: now.value(TIMESTAMP) > unix_time, "a later file")

    first = read_after(read_after(time.time()).value(TIMESTAMP))
    second = read_after(first.value(TIMESTAMP) + 0.2)
    slept = second.value(STATES, state="sleep") - first.value(STATES, state="sleep")
    sleepers = {
        labels["reason"]: (value - first.value(SLEEP, **labels)) / slept * threads.total()
        for labels, value in second.select(SLEEP)
    }
    assert sleepers == pytest.approx({**threads, "disk": 0, "stopped": 0}, abs=0.05)


def test_every_version_of_the_file_is_whole_and_readable_by_others(gilscope, workload, file):
    file.touch(0o600)
    gilscope.start(
        "export", workload("web_mix.py").get_going(), "--textfile", file, 0.01, umask=0o77
    )
    totals = [metrics_when(file, Metrics.pids, "the first file").value(STATES, state="sleep")]

    def read_again():
        metrics = Metrics(file)
        assert metrics.samples[-1][0] == TIMESTAMP
        totals.append(metrics.value(STATES, state="sleep"))
        return len(set(totals)) > 10

    wait_until(read_again, "ten versions")
    assert totals == sorted(totals)
    assert file.stat().st_mode & 0o777 == 0o644


def test_what_is_not_measured_has_no_series(gilscope, workload, spawn, file):
    no_gil = workload("retitled.py", "free", python=installed.python("3.14t"))
    not_python = spawn("cat")
    gilscope.start("export", "-p", f"{no_gil.pid},{not_python.pid}", "--textfile", file).stop()
    metrics = Metrics(file).checked()
    assert metrics.value(STATES, pid=not_python.pid, state="sleep") > 0
    assert metrics.value("gilscope_process_info", pid=no_gil.pid, gil="disabled") == 1
    assert not metrics.select(STATES, state="gil_wait") + metrics.select(f"{WAITS}_count")


def test_processes_past_the_limit_are_summed_and_dead_ones_expire(gilscope, workload, file):
    targets = [workload("retitled.py", f"app-{index}") for index in range(3)]
    gilscope.start("export", *targets, "--textfile", file, "--max-processes", 1, 0.02)
    metrics = metrics_when(file, Metrics.pids, "the first file").checked()
    first = only(target for target in targets if str(target.pid) in metrics.pids())
    assert metrics.value("gilscope_threads", pid="other") == 2
    assert metrics.value("gilscope_processes_over_limit") == 2

    first.finish()
    metrics = metrics_when(file, lambda now: str(first.pid) not in now.pids(), "it to expire")
    assert len(metrics.pids()) == 2
    assert metrics.value("gilscope_processes_over_limit") == 1


def test_recycled_workers_add_no_series(gilscope, workload, file):
    target = workload("recycler.py")
    gilscope.start("export", target, "-f", "--textfile", file, "--expire", 3600, 0.02)
    for _ in range(5):
        target.go()
        target.expect("replaced")
        now = time.time()
        metrics = metrics_when(
            file, lambda new, now=now: new.value(TIMESTAMP) > now, "a report of the new worker"
        )
    assert len(metrics.checked().pids() - {"other"}) == 2
    assert metrics.value("gilscope_threads", pid=target.pid, workers="recycled") == 1
    assert metrics.value(STATES, workers="recycled", state="sleep") > 0


def test_counts_outlast_a_failure_to_write(gilscope, workload, file):
    target = workload("one_hold.py", 200_000)
    tracer = gilscope.start("export", target, "--textfile", file, 0.02)
    wait_until(file.exists, "the first file")
    away = file.parent.rename(file.parent.with_name("away"))
    tracer.read_line("gilscope: cannot write", stderr=True)
    truth = target.run()
    away.rename(file.parent)
    tracer.stop()
    assert Metrics(file).value("gilscope_write_failures_total") >= 1
    assert_is_the_hold(Metrics(file).value(STATES, state="gil_wait"), truth)


def test_a_bad_path_is_refused_before_the_command_starts(gilscope, tmp_path):
    missing, marker = tmp_path / "missing/a.prom", tmp_path / "ran"
    complaint = gilscope.refusal("export", "--textfile", missing, "--", "touch", marker)
    assert "create the directory" in complaint
    assert not marker.exists()
    assert "--textfile" in gilscope.refusal("export", "-p", os.getpid(), status=2)


def listening_port(child):
    """Lets a server choose its own port, so that no test can take another's."""

    def find():
        assert child.process.poll() is None, child
        sockets = set()
        for fd in Path(f"/proc/{child.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                sockets.add(os.readlink(fd))
        for row in map(str.split, Path("/proc/net/tcp").read_text().splitlines()):
            if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
                return int(row[1].split(":")[1], 16)
        return None

    return wait_until(find, f"{child.command[0]} to listen")


def ask(port, query, moment):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as server:
        server.request("GET", "/api/v1/query?" + urlencode({"query": query, "time": moment}))
        response = server.getresponse()
        return json.load(response)["data"]["result"] if response.status == 200 else []


def test_prometheus_answers_through_node_exporter(gilscope, workload, spawn, file, tmp_path):
    listen = "--web.listen-address=127.0.0.1:0"
    node = spawn(
        installed.tool("prometheus-node-exporter"),
        *[listen, "--collector.disable-defaults", "--collector.textfile"],
        f"--collector.textfile.directory={file.parent}",
    )
    job = {
        "job_name": "node",
        "scrape_interval": "200ms",
        "static_configs": [{"targets": [f"127.0.0.1:{listening_port(node)}"]}],
    }
    (tmp_path / "config.yml").write_text(json.dumps({"scrape_configs": [job]}))
    server = spawn(
        installed.tool("prometheus"),
        *[listen, f"--config.file={tmp_path}/config.yml", f"--storage.tsdb.path={tmp_path}/data"],
        "--scrape.discovery-reload-interval=100ms",
    )
    port = listening_port(server)

    hostile = workload("retitled.py", 'a"b\\c\n} 1\x1b')
    gilscope.start("export", hostile, "--textfile", file.with_name("second.prom"), 0.05)
    # Under SCHED_BATCH, a woken thread does not put the one that dropped the GIL on the run queue.
    target = workload("endless_spinners.py", 4, under=["chrt", "--batch", 0])
    gilscope.start("export", target, "--textfile", file, 0.05)
    target.get_going()
    series = f'{STATES}{{pid="{target.pid}",state'
    scraped = f'count_over_time({series}="gil_wait"}}[1m]) >= 4'
    wait_until(lambda: ask(port, scraped, time.time()), "four scrapes")

    def answer(query):
        return only(ask(port, query, time.time()))

    share = answer(f'sum(rate({series}="gil_wait"}}[1m])) / sum(rate({series}!="sleep"}}[1m]))')
    # Three of four spinners wait.
    assert 0.6 < float(share["value"][1]) < 0.8
    running = answer(f'sum(rate({series}="on_cpu"}}[1m])) / sum(rate({series}!="sleep"}}[1m]))')
    assert float(running["value"][1]) < 0.265
    median = answer(f'histogram_quantile(0.5, rate({WAITS}_bucket{{pid="{target.pid}"}}[1m]))')
    assert 0.004 < float(median["value"][1]) < 0.14  # one to a few turns of 5 ms
    named = answer(f'gilscope_threads{{pid="{hostile.pid}"}}')
    assert named["metric"]["comm"] == 'a"b\\c\\x0a} 1\\x1b'
    assert answer("node_textfile_scrape_error")["value"][1] == "0"


def test_the_example_alerts_fire_when_they_should():
    rules = Path(__file__).with_name("alerts_test.yml")
    subprocess.run([installed.tool("promtool"), "test", "rules", rules], check=True, timeout=60)


def test_systemd_accepts_the_unit(spawn, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/gilscope", str(installed.BINARY)))
    assert UNIT.name not in spawn(installed.tool("systemd-analyze"), "verify", unit).wait().stderr


def test_the_units_capabilities_are_enough(gilscope, spawn, file):
    granted = only(re.findall(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.M))
    bounds = "-all" + granted.lower().replace(" ", "").replace("cap_", ",+")
    program = "print('ready', flush=True); input()"
    target = spawn(installed.python(), "-c", program, user=NOBODY, group=NOBODY, cwd="/")
    target.read_line("ready")
    os.chown(file.parent, NOBODY, NOBODY)
    under = ["setpriv", "--no-new-privs", f"--bounding-set={bounds}", "--inh-caps=-all"]
    gilscope.start("export", "-p", target.pid, "--textfile", file, under=under).stop()
    assert Metrics(file).value("gilscope_process_info", gil="scheduler") == 1
