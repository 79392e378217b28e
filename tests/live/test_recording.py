"""A recording gives what the live run gave. tests/replay has all that needs no root."""

import json

import pytest
from pytest import approx

from support import installed
from support.child import wait_until
from support.outputs import only
from support.timeline import Timeline

NAMES = ["run.folded", "run.json.gz", "run.pb.gz", "run.pstats", "run.svg", "run.html"]
WITHOUT_ROOT = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def outputs_in(directory):
    directory.mkdir()
    return [word for name in NAMES for word in ("-o", directory / name)]


@pytest.mark.parametrize(
    ("command", "tracing", "writing"),
    [
        ("why", [], ["--json", "--view", "gil-blame"]),
        ("record", ["--uprobes", "--native", "--gc"], ["--max-markers", 500, "--cpu-delta"]),
    ],
)
def test_report_equals_the_live_run(gilscope, workload, tmp_path, command, tracing, writing):
    recording, live, replayed = tmp_path / "run.gilscope", tmp_path / "live", tmp_path / "replayed"
    target = workload("every_event.py")
    options = [*tracing, *writing, *outputs_in(live), "-o", recording]
    tracer, _ = gilscope.trace(command, target, *options)
    target.finish()

    copy = tmp_path / "copy.gilscope"
    options = [*writing, *outputs_in(replayed), "-o", copy]
    assert gilscope.run("report", recording, *options, under=WITHOUT_ROOT).stdout == tracer.stdout
    for name in NAMES:
        assert (replayed / name).read_bytes() == (live / name).read_bytes(), name
    assert copy.read_bytes() == recording.read_bytes()
    assert "hog (" in (live / "run.folded").read_text()


def test_report_prints_what_why_printed(gilscope, workload, tmp_path):
    target = workload("spinners.py", 2, 0.2)
    tracer, _ = gilscope.trace("why", target, "-o", tmp_path / "run.gilscope")
    assert gilscope.run("report", tmp_path / "run.gilscope").stdout == tracer.stdout
    assert "spin" in tracer.stdout


def test_a_commands_output_stays_out_of_the_json(gilscope):
    tracer = gilscope.run("why", "--json", "--", installed.python(), "-c", "print('hello')")
    assert json.loads(tracer.stdout)["schema"] == 1
    assert "hello\n" in tracer.stderr


def test_a_stream_that_was_cut_gives_its_whole_seconds(gilscope, workload, tmp_path):
    """The thread sleeps from before the run until after the cut, so it never ends a span."""
    target, cut = workload("lone_writer.py", 1), tmp_path / "cut.gilscope"
    target.wait_idle()
    with cut.open("wb") as file:
        tracer = gilscope.start("record", target, "--format=recording", "-o", "-", stdout=file)
    wait_until(lambda: cut.stat().st_size, "the first segment")
    tracer.kill()

    assert "cut short" in gilscope.run("report", cut, "-o", tmp_path / "cut.json").stderr
    timeline = Timeline(tmp_path / "cut.json")
    weights = timeline.thread("MainThread").weights
    assert weights.share("[sleep]", "listen") == 1
    assert weights.total() == approx(timeline.meta["profilingEndTime"] * 1e6, rel=0.01)
    assert only(timeline.markers("Off CPU", "MainThread")).ns > 0.9e9


def test_a_run_ends_once_its_only_file_cannot_be_written(gilscope, spawn):
    target = spawn("cat")
    options = ["-p", target.pid, "--format=recording", "-o", "/dev/full"]
    assert "No space left" in gilscope.run("record", *options, status=1).stderr


@pytest.mark.parametrize(("own_status", "status"), [(0, 3), (7, 7)])
def test_fail_on_gives_way_to_the_commands_own_failure(gilscope, own_status, status):
    program = "import asyncio, time\nasync def step(): time.sleep(0.5)\nasyncio.run(step())"
    command = [installed.python(), "-c", f"{program}\nraise SystemExit({own_status})"]
    tracer = gilscope.run("why", "--fail-on", "loop-blocked", "--", *command, status=status)
    assert "loop-blocked" in tracer.stdout


def test_a_busy_target_is_summed_and_its_timeline_stays_whole(gilscope, workload, tmp_path):
    recording, drawn = tmp_path / "run.gilscope", tmp_path / "run.json"
    target = workload("request_reply.py", 1, 50_000)
    before = sum(each.slices for each in target.schedstats().values())
    gilscope.trace("record", target, "-o", recording)
    switches = sum(each.slices for each in target.schedstats().values()) - before

    wall = gilscope.run("report", recording, "-o", "-", "-o", drawn).folded()
    timeline = Timeline(drawn)
    assert "were summed" in timeline.notes["Left out"]
    assert len(timeline.markers("Off CPU")) < switches / 2
    assert not timeline.markers("Events Lost")
    for thread in timeline.threads:
        for names in [["[on-cpu]"], ["[gil-wait]"], ["[sleep]"], ["exchange", "[sleep]"]]:
            expected_ns = 1000 * wall.weight(thread.name, *names)
            assert thread.weights.weight(*names) == approx(expected_ns, rel=0.01, abs=1e6)
