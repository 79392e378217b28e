"""hist's flags, layout and targets."""

import json
import os
import re
import signal
import subprocess

import pytest

from support import installed
from support.contention import delay_ns

TITLES = {
    "on_cpu": "On-CPU time",
    "off_cpu": "Off-CPU time",
    "run_queue": "Run-queue time",
    "gil_wait": "GIL wait time",
    "gil_hold": "GIL hold time",
}


@pytest.fixture
def hist_text(gilscope, workload):
    """Traces two contending threads. Returns the text, and the facts that name them."""

    def trace(*flags):
        target = workload("spinners.py", 2, 0.1)
        return gilscope.trace("hist", target, *flags)[0].stdout, target.facts

    return trace


def cpudist_layout(unit, counts):
    """A histogram as bcc's cpudist prints it."""
    lines = [f"     {unit:<19} : count     distribution"]
    for index, count in enumerate(counts):
        low, high = index and 2**index, 2 ** (index + 1) - 1
        stars = "*" * (40 * count // max(counts))
        lines.append(f"{low:>10} -> {high:<10} : {count:<8} |{stars:<40}|")
    return "\n".join(lines) + "\n"


def counts_in(text):
    return [int(count) for count in re.findall(r"\d+ -> \d+ +: (\d+)", text)]


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [
        ([], ["on_cpu", "off_cpu", "gil_wait"]),
        (["--oncpu"], ["on_cpu"]),
        (["-O"], ["off_cpu"]),
        (["-R"], ["run_queue"]),
        (["-G"], ["gil_wait"]),
        (["-H"], ["gil_hold"]),
        (["-OG"], ["off_cpu", "gil_wait"]),
    ],
    ids=str,
)
def test_selectors(gilscope, workload, hist_text, flags, kinds):
    text, _ = hist_text(*flags)
    assert [kind for kind, title in TITLES.items() if title in text.splitlines()] == kinds
    assert text.count("distribution") == len(kinds)
    assert ("THREAD" in text) == (not flags)

    report, _ = gilscope.hist(workload("spinners.py", 2, 0.05), *flags)
    assert [histogram["kind"] for histogram in report["histograms"]] == kinds
    assert report.process()["gil"] == ("uprobes" if flags == ["-H"] else "scheduler")


@pytest.mark.parametrize(("flags", "unit"), [([], "usecs"), (["-m"], "msecs")], ids=["us", "ms"])
def test_layout_is_cpudists(hist_text, flags, unit):
    text, _ = hist_text("-G", *flags)
    counts = counts_in(text)
    assert text == f"\nGIL wait time\n{cpudist_layout(unit, counts)}"
    assert counts[-1] > 0
    # A wait for a spinning thread lasts at least the 5 ms switch interval.
    switch_interval = {"usecs": 5000, "msecs": 5}[unit]
    assert switch_interval < 2 ** len(counts) < 100 * switch_interval


def test_extension_summarises_the_histogram(hist_text):
    text, _ = hist_text("-G", "-e")
    summary = re.search(r"^avg = (\d+) usecs, total: (\d+) usecs, count: (\d+)$", text, re.M)
    average, total, count = map(int, summary.groups())
    assert count == sum(counts_in(text))
    assert average == total // count


def test_timestamp(hist_text):
    assert re.match(r"\n\d\d:\d\d:\d\d\n", hist_text("-T")[0])


def test_histogram_for_each_process(hist_text):
    text, facts = hist_text("--oncpu", "-P")
    assert re.findall(r"^[pt]id = .*", text, re.M) == [f"pid = {facts['pid']} python3"]


@pytest.mark.parametrize("flags", ["-L", "-PL"])
def test_histogram_for_each_thread(hist_text, flags):
    text, facts = hist_text("--oncpu", flags)
    facts["MainThread"] = facts.pop("pid")
    headings = {f"tid = {tid} {name}" for name, tid in facts.items()}
    assert set(re.findall(r"^[pt]id = .*", text, re.M)) == headings


def test_table(hist_text):
    text, facts = hist_text()
    assert re.match(r"\nThreads lost \S+ ?\S* to the GIL", text)
    assert re.search(r"TID THREAD +ON-CPU GIL-WAIT +RUN-Q +SLEEP +WAITS +P50 +P99 +MAX", text)
    rows = re.findall(r"^ *(\d+) (\S+)((?: +<?[\d.]+%){4}) ", text, re.M)
    assert [name.split("-")[0] for _, name, _ in rows] == ["spinner", "spinner", "MainThread"]
    for tid, name, shares in rows:
        assert int(tid) == facts.get(name, facts["pid"])
        assert sum(map(float, re.findall(r"[\d.]+", shares))) == pytest.approx(100, abs=2)


def test_table_folds_idle_threads(gilscope, workload):
    target = workload("named_threads.py", *(f"idler-{index}" for index in range(100)))
    text = gilscope.run("hist", target, 0.05, 1).stdout
    folded = int(re.search(r"\((\d+) idle threads\)", text)[1])
    assert folded > 50
    assert folded + text.count("idler-") + text.count("MainThread") == 101


def test_hist_is_the_default_and_takes_interval_and_count(gilscope, workload):
    reports = gilscope.run(workload("lone_writer.py", 0), "--json", 0.1, 3).reports()
    assert len(reports) == 3
    assert reports[-1]["end_ns"] - reports[0]["start_ns"] >= 0.3e9


def test_thread_names_and_version(gilscope, workload, interpreter):
    names = ["a name longer than a comm", "café", "поток", "🐍"]
    target = workload("named_threads.py", *names, python=interpreter)
    tracer = gilscope.start("hist", target, "--json", 0.05)
    report = tracer.next_report()
    expected = {"MainThread": target.pid, **target.facts["tids"]}
    assert {thread["name"]: thread["tid"] for thread in report.threads} == expected

    version = subprocess.check_output([interpreter, "-V"], text=True, timeout=30).split()[1]
    assert report.process()["python"] == version
    assert version in tracer.tracing_line and "scheduler" in tracer.tracing_line


def test_renamed_thread(gilscope, workload):
    target = workload("named_threads.py", "original")
    report, _ = gilscope.hist(target)
    assert report.thread(target.facts["tids"]["original"])["name"] == "renamed"


def test_several_pids_stay_apart(gilscope, workload, source):
    contended = workload("spinners.py", 2, 0.2, python=installed.python("3.13"))
    alone, untraced = workload("lone_writer.py", 1000), workload("lone_writer.py", 1000)
    tracer = gilscope.start("hist", "-p", f"{contended.pid},{alone.pid}", "--json", "-P", *source)
    for target in (contended, alone, untraced):
        target.run()
    report = tracer.stop().report()
    assert {process["pid"] for process in report["processes"]} == {contended.pid, alone.pid}
    assert report.histogram("gil_wait", pid=contended.pid)["count"] > 5
    assert report.histogram("on_cpu", pid=alone.pid)["count"] > 0
    assert report.thread(alone.pid)["gil_waits"] == 0


def test_process_that_is_not_python(gilscope, workload, compile_c, source):
    target = workload(compile_c("thread_churn.c"))
    report, busy = gilscope.hist(target, *source)
    assert (report.process()["gil"], report.process()["python"]) == ("not-python", None)
    thread = report.thread(busy["tid"])
    assert thread["on_cpu_ns"] == pytest.approx(busy["cpu_ns"], rel=0.03)
    assert thread["gil_wait_ns"] is thread["gil_waits"] is thread["gil_takes"] is None
    assert "not CPython" in gilscope.run("hist", target, 0.01, 1).stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_signal_ends_the_run_with_full_output(gilscope, workload, ending):
    target = workload("spinners.py", 2, 0.1)
    tracer = gilscope.start("hist", target, "--json", 60)
    target.run()
    assert tracer.stop(ending).report().histogram("gil_wait")["count"] > 0
    assert tracer.stderr == f"{tracer.tracing_line}\n"
    target.finish()


def test_command_is_traced_from_its_start(gilscope, source):
    command = [installed.python(), "-B", installed.WORKLOADS / "spinners.py", 2, 0.5]
    tracer = gilscope.start("hist", "--json", "-v", *source, "--", *command)
    tracer.wait_measuring(json.loads(tracer.read_line("ready").removeprefix("ready"))["pid"])
    tracer.send("go")
    truth = json.loads(tracer.read_line("done").removeprefix("done"))
    tracer.process.stdin.close()
    report = tracer.wait().report()
    for name, spinner in truth.items():
        thread = report.thread(spinner["tid"])
        assert thread["name"] == name
        assert thread["on_cpu_ns"] == pytest.approx(spinner["cpu_ns"], rel=0.03)
        assert thread["gil_wait_ns"] > max(0.99 * delay_ns(spinner), 0)


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill $$", 143)])
def test_status_is_the_commands(gilscope, script, status):
    report = gilscope.run("--json", "--", "sh", "-c", script, status=status).report()
    assert report.process()["exited"]


def test_command_runs_as_the_user_who_ran_sudo(gilscope):
    sudo = {"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    command = ["cat", "/proc/self/status"]
    text = gilscope.run("--", *command, env=os.environ | sudo, extra_groups=[0]).stdout
    status = {name: rest.split() for name, rest in re.findall(r"^(\w+):(.*)", text, re.M)}
    assert status["Uid"] == status["Gid"] == ["65534"] * 4
    assert "0" not in status["Groups"]
    assert int(status["CapPrm"][0], 16) == int(status["SigBlk"][0], 16) == 0


def test_command_inherits_no_descriptor_of_the_tracer(gilscope):
    text = gilscope.run("--", "sh", "-c", "ls /proc/$$/fd; true").stdout
    assert text.startswith("0\n1\n2\n\n")
