"""`record -o FILE.json.gz`. Reading a Timeline checks its tables, and that no states overlap."""

import signal
import time
from statistics import median

import pytest
from pytest import approx

from support import installed
from support.outputs import Folded, only
from support.timeline import Importer, Timeline, assert_disjoint, ns
from support.truth import assert_is_the_wait, held_for

MS = 1_000_000
STATES = ["[on-cpu]", "[gil-wait]", "[run-queue]", "[sleep]"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json.gz"


@pytest.fixture
def record(gilscope, path):
    """Returns the timeline, with the same run's `tracer` beside it, and the truth."""

    def run(target, *flags):
        tracer, truth = gilscope.trace("record", target, "-o", path, "-o", "-", *flags)
        timeline = Timeline(path)
        timeline.tracer = tracer
        return timeline, truth

    return run


@pytest.fixture
def importer(path, tmp_path_factory):
    return lambda: Importer(path, tmp_path_factory.mktemp("cli"))


def longest(markers):
    return max(markers, key=lambda marker: marker.ns)


def within(markers, start_ns, end_ns):
    return [each for each in markers if start_ns <= each.start_ns and each.end_ns <= end_ns]


def assert_weights_are_the_wall_view(timeline):
    wall = timeline.tracer.folded()
    for thread in timeline.threads:
        for state in STATES:
            lines = wall.matching(thread.name, state)
            expected = approx(lines.total() * 1000, abs=1000 * (len(lines) + 2))
            assert thread.weights.weight(state) == expected, (thread.name, state)
        assert not thread.weights.weight("[lost]")


def test_wait_names_its_holder(record, workload, interpreter, source):
    timeline, truth = record(workload("one_hold.py", 200_000, python=interpreter), *source)
    holder = truth["holder"]
    wait = longest(timeline.markers("Waiting for GIL", "waiter"))
    assert_is_the_wait(wait.ns, truth)
    assert wait.stack[-1] == "want"
    assert wait.fields["holder"] == holder["tid"]
    assert wait.fields["holderName"] == "holder"
    assert wait.fields["holderFunction"].startswith("hold (")
    hold = longest(timeline.markers("Has GIL", "holder"))
    assert hold.ns == held_for(holder["hold_ns"], *truth.values())
    assert_weights_are_the_wall_view(timeline)


def test_importer_agrees_with_the_workload_and_hist(gilscope, record, importer, workload):
    target = workload("one_hold.py", 200_000)
    hist = gilscope.start("hist", target, "--json")
    timeline, truth = record(target)
    waiter = hist.stop().report().thread("waiter")
    with importer() as profile:
        assert profile.threads["waiter"]["tid"] == truth["waiter"]["tid"]
        assert profile.threads["waiter"]["pid"] == str(target.pid)
        waits = profile.markers("waiter", "Waiting for GIL")
        totals = profile.totals("waiter")
        wait = max(waits, key=lambda marker: marker["duration"])
        profile.zoom(wait["start"] + 50, wait["start"] + 100)
        zoomed = profile.totals("waiter")
    assert len(waits) == waiter["gil_waits"]
    assert ns(wait["duration"]) == approx(waiter["gil_wait_max_ns"], abs=MS)
    assert wait["label"].startswith("held by holder hold (") and wait["hasStack"]
    assert totals["[gil-wait]"] == approx(waiter["gil_wait_ns"], rel=0.01)
    assert totals["[on-cpu]"] == approx(waiter["on_cpu_ns"], rel=0.03)
    assert totals["want"] == approx(timeline.thread("waiter").weights.weight("want"), abs=10)
    assert sum(zoomed[state] for state in STATES) == approx(50 * MS, abs=2 * MS)
    assert not zoomed["[sleep]"]


def test_profile_describes_itself(record, workload):
    target = workload("named_threads.py", *(f"idle-{index}" for index in range(40)))
    before_ms = time.time() * 1000
    timeline, _ = record(target)
    assert before_ms < timeline.meta["startTime"] < time.time() * 1000
    assert timeline.meta["symbolicated"]
    assert only(each for each in timeline.threads if each.isMainThread).tid == target.pid
    assert len(timeline.threads) == 41 and len(timeline.visible) == 15
    assert "MainThread" in timeline.visible
    assert "profiler.firefox.com" in timeline.tracer.stderr
    assert_weights_are_the_wall_view(timeline)


def test_edges_match_the_threads_own_clock(record, workload):
    timeline, truth = record(workload("stamped_naps.py", 20))
    slack_ns = []
    for start_ns, end_ns in truth["wanderer"]["naps"]:
        inside = within(timeline.markers("Off CPU", "wanderer"), start_ns, end_ns)
        nap = only(marker for marker in inside if marker.fields.get("state") == "sleep")
        assert nap.stack[-1] == "nap"
        slack_ns.append(max(inside[0].start_ns - start_ns, end_ns - inside[-1].end_ns))
    # A hypervisor can stall the thread between its clock and the switch.
    assert sorted(slack_ns)[-3] < MS


def test_off_cpu_names_the_system_call_and_the_waker(record, workload):
    timeline, truth = record(workload("one_hold.py", 200_000))
    sleeps = timeline.markers("Off CPU", "waiter")
    read = longest(m for m in sleeps if m.fields.get("state") == "sleep" and "want" in m.stack)
    assert read.fields["waker"] == truth["holder"]["tid"]
    assert read.fields["syscall"] == "read"


def test_one_thread_holds_the_gil_at_a_time(record, workload, source):
    target = workload("spinners.py", 4, 0.5)
    before = target.wait_idle()
    timeline, truth = record(target, *source)
    after = target.wait_idle()
    assert_disjoint(timeline.markers("Has GIL"))
    for name, spinner in truth.items():
        cpu_ns = after[spinner["tid"]].cpu_ns - before[spinner["tid"]].cpu_ns
        assert timeline.thread(name).weights.weight("[on-cpu]") == approx(cpu_ns, rel=0.03)
        waits = [wait for wait in timeline.markers("Waiting for GIL", name) if wait.ns > 4 * MS]
        assert waits
        for wait in waits:
            assert wait.fields["holderName"] in {*truth, "MainThread"} - {name}, wait
    assert_weights_are_the_wall_view(timeline)


def test_uncontended_holds_are_not_drawn_without_uprobes(record, workload):
    timeline, _ = record(workload("lone_writer.py", 1000))
    names = {marker.name for marker in only(timeline.threads).markers}
    assert names == {"On CPU", "Off CPU"}
    assert "only the part of a hold" in timeline.notes["GIL holds"]


def test_uprobes_draw_every_hold(record, workload):
    timeline, _ = record(workload("lone_writer.py", 1000), "--uprobes")
    holds = timeline.markers("Has GIL")
    assert 1000 < len(holds) < 1020
    assert len(timeline.markers("Python Code")) == len(holds)
    assert len(timeline.markers("No GIL")) == len(holds) - 1
    assert len(timeline.markers("Native Code")) >= 1000


def test_collections_are_exact_with_gc(record, workload, interpreter):
    timeline, truth = record(workload("stamped_collections.py", 5, python=interpreter), "--gc")
    markers = timeline.markers("GC Collecting", "collector")
    assert len(markers) == 5
    slack_ns = [
        end_ns - start_ns - only(within(markers, start_ns, end_ns)).ns
        for start_ns, end_ns in truth["collector"]["collections"]
    ]
    assert median(slack_ns) < MS


def test_collections_are_sampled_frames_without_gc(record, workload):
    timeline, _ = record(workload("stamped_collections.py", 20), "-F", 999)
    assert not timeline.markers("GC Collecting")
    assert timeline.thread("collector").weights.matching("[on-cpu]").share("collect", "[gc]") > 0.8


def test_new_thread_carries_its_creators_stack(record, workload):
    target = workload("passing_thread.py")
    timeline, truth = record(target, "--cpu-delta")
    birth, visitor = only(timeline.markers("Thread Created")), timeline.thread("visitor")
    assert birth in visitor.markers and birth.start_ns > truth["before_birth_ns"]
    assert birth.fields["creator"] == target.pid
    assert birth.stack == ("<module>", "Thread.start")
    assert visitor.registerTime < visitor.unregisterTime
    assert sum(each.threadCPUDelta for each in visitor.samples) == approx(truth["cpu_ns"], rel=0.03)
    assert_weights_are_the_wall_view(timeline)


def test_budget_keeps_the_longest_and_all_the_time(gilscope, workload, importer, path, source):
    chatter, hold = workload("request_reply.py", 1, 10_000), workload("one_hold.py", 200_000)
    pids = f"{chatter.pid},{hold.pid}"
    flags = ["--max-markers", 500, *source]
    tracer = gilscope.start("record", "-p", pids, "-o", path, "-o", "-", *flags)
    hold.run()
    chatter.run()
    wall = tracer.stop().folded()
    timeline = Timeline(path)
    assert 450 < sum(len(thread.markers) for thread in timeline.threads) <= 500
    assert longest(timeline.markers("Waiting for GIL", "waiter")).fields["holderName"] == "holder"
    assert "leaves out" in timeline.notes["Left out"]
    assert tracer.stderr.count(timeline.notes["Left out"]) == 1
    with importer() as profile:
        totals = profile.totals("client-0")
    for state in STATES:
        assert totals[state] == approx(wall.weight("client-0", state) * 1000, abs=20_000)


def test_ring_overflow_is_a_gap(gilscope, workload, path):
    target = workload("request_reply.py", 1, 80_000, under=["taskset", "--cpu-list", 0])
    tracer = gilscope.start("record", target, "-o", path, "-o", "-", "--max-markers", 500)
    tracer.process.send_signal(signal.SIGSTOP)
    truth = target.run()["client-0"]
    tracer.process.send_signal(signal.SIGCONT)
    wall = Folded.parse(tracer.stop().stdout)
    timeline = Timeline(path)
    weights = timeline.thread("client-0").weights
    gaps = timeline.markers("Events Lost", "client-0")
    assert "events" in timeline.notes["Lost"] and "events" in tracer.stderr
    assert longest(gaps).end_ns > truth["start_ns"] + truth["wall_ns"] - MS
    # Time whose stack alone was lost has a state after the label.
    assert weights[("[lost]",)] == approx(sum(gap.ns for gap in gaps), abs=2000)
    assert weights.total() == approx(wall.weight("client-0") * 1000, abs=2000)


def test_launched_command_gets_every_uprobe_marker(gilscope, path):
    naps = "import time\nfor _ in range(200): time.sleep(0.002)"
    gilscope.run("record", "--uprobes", "-o", path, "--", installed.python(), "-c", naps)
    (thread,) = Timeline(path).threads
    assert {"Has GIL", "No GIL", "Native Code"} <= {marker.name for marker in thread.markers}
