"""`report` on kept recordings. The source of each workload gives the truth.

stalls.gilscope  stalls --min 100ms --save DIR -- python3 every_event.py
record.gilscope  record --uprobes --gc --native -- python3 every_event.py
busy.gilscope    record -- python3 request_reply.py 1 15000
"""

import gzip
import json
import marshal
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support import installed
from support.outputs import only
from support.timeline import Timeline

RECORDINGS = Path(__file__).parent / "recordings"
STALLS, RECORD = RECORDINGS / "stalls.gilscope", RECORDINGS / "record.gilscope"
MS = 1_000_000


def view(gilscope, recording, name):
    return gilscope.run("report", recording, "--view", name, "-o", "-").folded()


def test_the_verdict_names_each_fault(gilscope):
    tracer = gilscope.run("report", STALLS, "--json")
    culprits = {(each["kind"], each["function"]) for each in json.loads(tracer.stdout)["findings"]}
    assert culprits >= {("lock", "keep_lock"), ("loop-blocked", "block_loop")}
    assert ("blocked-holding", "hog") in culprits
    assert tracer.stderr == ""
    assert "keep_lock (" in gilscope.run("report", STALLS).stdout


@pytest.mark.parametrize(
    ("kinds", "status"), [("any", 3), ("deadlock", 0), ("deadlock,loop-blocked", 3), ("lok", 2)]
)
def test_fail_on(gilscope, tmp_path, kinds, status):
    gilscope.run("report", STALLS, "--fail-on", kinds, status=status)
    gilscope.run("report", STALLS, "--fail-on", kinds, "-o", tmp_path / "x.folded", status=status)
    assert (tmp_path / "x.folded").exists() == (status != 2)


def test_a_failing_gate_names_the_culprit(gilscope, tmp_path):
    findings = json.loads(gilscope.run("report", STALLS, "--json").stdout)["findings"]
    finding = next(finding for finding in findings if finding["kind"] != "cpu-starved")
    gate = ["--fail-on", finding["kind"], "-o", tmp_path / "x.folded"]
    said = gilscope.run("report", STALLS, *gate, status=3).stderr
    assert f"finding in {finding['function']} (" in said


@pytest.mark.parametrize("recording", [STALLS, RECORD])
def test_the_views_have_what_the_workload_did(gilscope, recording):
    wall = view(gilscope, recording, "wall")
    assert wall.weight("block_loop", "[sleep]") == approx(4 * 150_000, rel=0.02)
    assert view(gilscope, recording, "cpu").weight("rival") == approx(300_000, rel=0.1)
    held = view(gilscope, recording, "gil-held")
    assert held.weight("hog", "[blocked holding GIL]") == approx(120_000, rel=0.1)
    assert view(gilscope, recording, "lock-blame").weight("keep_lock") > 18 * 40_000


def test_lock_blame_is_in_every_format(gilscope, tmp_path):
    pprof, pstats = tmp_path / "run.pb.gz", tmp_path / "run.pstats"
    blame_us = view(gilscope, STALLS, "lock-blame").weight("keep_lock")
    gilscope.run("report", STALLS, "--view", "lock-blame", "-o", pprof, "-o", pstats)

    entries = marshal.loads(pstats.read_bytes()).items()
    seconds = only(times[3] for key, times in entries if key[2] == "keep_lock")
    assert seconds * 1e6 == approx(blame_us, abs=2)

    def ask(*options):
        return subprocess.check_output([installed.tool("pprof"), *options, pprof], text=True)

    types = ["wall", "cpu", "offcpu", "gil_wait", "gil_blame", "gil_held", "lock_blame"]
    assert "/nanoseconds ".join(types) + "/nanoseconds[dflt]" in ask("-raw")
    top = ask("-top", "-unit=us", "-tagfocus=waiter=keeper").splitlines()
    line = only(line for line in top if line.endswith(" keep_lock"))
    assert float(line.split()[3].removesuffix("us")) == approx(blame_us, abs=2)


@pytest.mark.parametrize("recording", [STALLS, RECORD])
def test_the_timeline_agrees_with_the_wall_view(gilscope, tmp_path, recording):
    wall = gilscope.run("report", recording, "-o", "-", "-o", tmp_path / "run.json").folded()
    timeline = Timeline(tmp_path / "run.json")
    for name, function in [("hog", "spin"), ("keeper-0", "keep_lock"), ("loop", "block_loop")]:
        for state in ["[on-cpu]", "[gil-wait]", "[sleep]"]:
            drawn_ns = timeline.thread(name).weights.weight(function, state)
            assert drawn_ns == approx(1000 * wall.weight(name, function, state), rel=0.01, abs=MS)


def test_markers_say_why_a_thread_slept_and_who_woke_it(gilscope, tmp_path):
    gilscope.run("report", STALLS, "-o", tmp_path / "run.json")
    timeline = Timeline(tmp_path / "run.json")
    queued = [
        marker.fields
        for marker in timeline.markers("Off CPU", "keeper-0")
        if marker.fields.get("reason") == "lock" and "keep_lock" in marker.stack
    ]
    assert len(queued) >= 9
    assert {fields["waker"] for fields in queued} == {timeline.thread("keeper-1").tid}
    assert all(fields["wakerFunction"].startswith("keep_lock (") for fields in queued)
    blocked = timeline.markers("Event Loop Blocked", "loop")
    assert [marker.stack[-1] for marker in blocked if marker.ns >= 150 * MS] == ["block_loop"] * 4


def test_every_output_says_that_stops_were_sampled(gilscope, tmp_path):
    busy, said = RECORDINGS / "busy.gilscope", "were sampled"
    files = [tmp_path / name for name in ("run.json", "run.svg", "run.html", "run.pb.gz")]
    options = [word for file in files for word in ("-o", file)]
    tracer = gilscope.run("report", busy, "--json", *options)
    assert json.loads(tracer.stdout)["exact_stop_ns"] > 0 and said in tracer.stderr
    assert said in " ".join(gilscope.run("report", busy).stdout.split())
    for file in files:
        data = file.read_bytes()
        assert said.encode() in (gzip.decompress(data) if file.suffix == ".gz" else data), file
    assert "were summed" in Timeline(files[0]).notes["Left out"]


def test_a_recording_can_come_through_a_pipe(gilscope, spawn):
    piped = spawn("sh", "-c", 'cat "$1" | "$0" report -', installed.BINARY, STALLS).wait()
    assert piped.stdout == gilscope.run("report", STALLS).stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "no recording"),
        ([STALLS, RECORD], "one recording"),
        ([STALLS, "-o", "run.speedscope.json"], ".folded"),
        ([STALLS, "--json", "-o", "-"], "stdout"),
    ],
)
def test_usage_mistakes(gilscope, tmp_path, arguments, complaint):
    assert complaint in gilscope.refusal("report", *arguments, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_view_without_a_file_is_not_ignored_in_silence(gilscope):
    assert "add -o FILE" in gilscope.run("report", STALLS, "--view", "lock-blame").complaint()


def test_the_recording_is_not_overwritten(gilscope, tmp_path):
    copy = shutil.copy(STALLS, tmp_path)
    options = ["--format=folded", "-o", f"{tmp_path}/./{STALLS.name}"]
    assert "would replace" in gilscope.refusal("report", copy, *options, status=2)
    assert Path(copy).read_bytes() == STALLS.read_bytes()
