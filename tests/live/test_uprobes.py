"""What --uprobes adds, and that probes come and go without a trace in the target."""

import re
import signal
import subprocess
from pathlib import Path

from support import installed
from support.child import wait_until
from support.outputs import count_from
from support.truth import held_for

MS = 1_000_000


def test_every_take_is_counted(gilscope, workload, interpreter):
    def takes(writes):
        target = workload("lone_writer.py", writes, python=interpreter)
        target.wait_idle()
        tracer = gilscope.start("hist", target, "--json", "-H")
        target.run()
        target.wait_idle()
        report = tracer.stop().report()
        count = report.thread(target.pid)["gil_takes"]
        assert report.histogram("gil_hold")["count"] == count
        return count

    # Talking to the test takes the GIL a few times too.
    assert takes(20_000) - takes(0) == 20_000


def test_hold_is_timed(gilscope, workload):
    report, truth = gilscope.hist(workload("one_hold.py", 200_000), "-H", "-L")
    holder = truth["holder"]
    held_ns = report.thread(holder["tid"])["gil_hold_ns"]
    assert held_ns == held_for(holder["hold_ns"], holder)
    assert count_from(report.histogram("gil_hold", tid=holder["tid"]), 131 * MS) == 1


def test_scheduler_source_leaves_holds_unmeasured(gilscope, workload):
    report, _ = gilscope.hist(workload("lone_writer.py", 100))
    thread = report.thread("MainThread")
    assert (thread["gil_takes"], thread["gil_hold_ns"]) == (None, None)


def test_help_states_the_cost_of_uprobes(gilscope):
    description = re.search(r"\n +--uprobes +(.*?)\n +-", gilscope.run("--help").stdout, re.S)[1]
    assert re.search("cost|slow", description, re.I)


def test_targets_survive_100_attachments_of_each_source(gilscope, workload):
    targets = [workload("checksum_service.py", kind).get_going() for kind in ("threads", "gevent")]
    pids = ",".join(str(target.pid) for target in targets)
    for _ in range(50):
        tracers = [
            (gil, gilscope.launch("hist", "-p", pids, "--json", *flags, 0.01, 1))
            for gil, flags in 2 * [("scheduler", []), ("uprobes", ["--uprobes"])]
        ]
        for gil, tracer in tracers:
            assert [each["gil"] for each in tracer.wait().report()["processes"]] == [gil, gil]
    for target in targets:
        truth = target.run()
        assert truth["batches"] > 100
        assert truth["results"] == [target.facts["untraced_result"]]
        assert target.finish().stderr == ""


def libc_code(process):
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    bounds = re.search(r"^(\w+)-(\w+) r-xp .*/libc\.so", maps, re.M).groups()
    start, end = (int(bound, 16) for bound in bounds)
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        memory.seek(start)
        return hash(memory.read(end - start))


def bpf_objects(process):
    descriptors = "".join(
        path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir()
    )
    return set(re.findall(r"^(prog|map|link)_id:\s*(\d+)", descriptors, re.M))


def bpf_object_exists(kind, number):
    command = [installed.tool("bpftool"), kind, "show", "id", number]
    return subprocess.run(command, capture_output=True, timeout=30).returncode == 0


def test_sigkill_leaves_nothing_attached(gilscope, workload, source):
    target = workload("spinners.py", 2, 0.05)
    untouched_code = libc_code(target)
    tracer = gilscope.start("hist", target, *source)
    objects = bpf_objects(tracer)
    assert {kind for kind, _ in objects} == {"prog", "map", "link"}
    assert all(bpf_object_exists(*each) for each in objects)
    assert (libc_code(target) != untouched_code) == bool(source)

    tracer.stop(signal.SIGKILL, status=-signal.SIGKILL)
    wait_until(lambda: not any(bpf_object_exists(*each) for each in objects), "BPF objects to go")
    assert libc_code(target) == untouched_code
    target.run()
    target.finish()


def test_hold_at_attach_is_not_inherited_with_the_thread_pointer(gilscope, workload):
    target = workload("reused_stack.py")
    target.wait_idle()
    report, truth = gilscope.hist(target, "--uprobes")
    assert truth["reused"]
    assert report.thread(truth["holder"])["gil_hold_ns"] > 0
    (native,) = (
        each for each in report.threads if each["tid"] not in (target.pid, truth["holder"])
    )
    assert native["gil_hold_ns"] == 0
