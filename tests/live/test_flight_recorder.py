"""`gilscope stalls --save`. tests/unit/test_flight.c has the rules for windows and files."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import installed
from support.outputs import only
from support.timeline import Timeline
from support.truth import assert_is_the_wait

UNIT = installed.ROOT / "tools/packaging/gilscope-stalls@.service"
NOBODY = 65534
HOLD_US = 400_000


def next_entry(tracer, kind):
    return json.loads(tracer.read_line(f'{{"schema":1,"type":"{kind}"'))


def ended_stall(tracer):
    while (stall := next_entry(tracer, "stall"))["ongoing"]:
        pass
    return stall


def test_the_file_of_a_stall_explains_it(gilscope, workload, tmp_path):
    target, directory = workload("one_hold.py", HOLD_US), tmp_path / "new"
    tracer = gilscope.start("stalls", target, "--json", "--min", "200ms", "--save", directory)
    truth = target.run()
    recording = Path(ended_stall(tracer)["recording"])
    blame = gilscope.run("report", recording, "--view", "gil-blame", "-o", "-")
    assert "cut short" not in blame.stderr
    assert_is_the_wait(1000 * blame.folded().weight("holder", "hold"), truth)

    tracer.stop()
    assert list(directory.iterdir()) == [recording]
    report = gilscope.run("report", recording, "--json", "-o", tmp_path / "spike.json")
    assert json.loads(report.stdout)["findings"][0]["function"] == "hold"
    waits = Timeline(tmp_path / "spike.json").markers("Waiting for GIL", "waiter")
    assert max(waits, key=lambda wait: wait.ns).fields["holderName"] == "holder"


def test_sigusr1_saves_the_window_and_spares_the_command(gilscope, tmp_path):
    """Its default action would kill the command."""
    program = "print('up', flush=True); input()"
    options = ["--min", "10s", "--save", tmp_path, "--window", "100ms"]
    tracer = gilscope.start("stalls", *options, "--", installed.python(), "-c", program)
    tracer.read_line("up")
    assert not list(tmp_path.iterdir())
    tracer.process.send_signal(signal.SIGUSR1)
    assert tracer.read_line("On SIGUSR1").endswith(f" {only(tmp_path.iterdir())}")
    tracer.send("")
    tracer.wait()
    assert gilscope.run("report", only(tmp_path.iterdir()), "-o", "-").folded().total() > 0


def test_a_full_disk_is_reported_and_watching_goes_on(gilscope, workload, tmp_path):
    script = 'mount -t tmpfs -o size=256k none "$0" && fallocate -l 256k "$0/ballast" && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", script, tmp_path]
    target = workload("one_hold.py", HOLD_US)
    options = ["--json", "--min", "200ms", "--save", tmp_path]
    tracer = gilscope.start("stalls", target, *options, under=under)
    target.run()
    assert "recording" not in ended_stall(tracer)
    assert "No space left on device" in tracer.read_line("gilscope: cannot save", stderr=True)

    disk = Path(f"/proc/{tracer.pid}/root{tmp_path}")
    only(disk.iterdir()).unlink()
    tracer.process.send_signal(signal.SIGUSR1)
    assert Path(next_entry(tracer, "saved")["recording"]).name == only(disk.iterdir()).name
    assert tracer.stop().stderr.count("cannot save") == 1


def test_a_lost_directory_is_reported_once(gilscope, workload, tmp_path):
    target, directory = workload("stalled.py", 300_000, 1), tmp_path / "spikes"
    tracer = gilscope.start("stalls", target, "--json", "--min", "150ms", "--save", directory)
    directory.rmdir()
    directory.touch()
    tracer.process.send_signal(signal.SIGUSR1)
    assert "Not a directory" in tracer.read_line("gilscope:", stderr=True)
    target.run()
    assert "recording" not in ended_stall(tracer)
    assert tracer.stop().stderr.count("Not a directory") == 1


@pytest.mark.parametrize(
    ("mistake", "status", "complaint"),
    [
        (["--window", "5s"], 2, "need --save"),
        (["--exact"], 2, "add --save"),
        (["--save", "/tmp", "--keep", "256"], 2, "such as 500MB"),
        (["--save", "/tmp", "--keep", "5 apples"], 2, "such as 500MB"),
        (["--save", "/proc/absent/spikes"], 1, "create the directory"),
        (["--save", "/dev/null"], 1, "Not a directory"),
    ],
)
def test_mistakes_are_refused_before_tracing(gilscope, mistake, status, complaint):
    assert complaint in gilscope.refusal("stalls", *mistake, "--", "true", status=status)


def test_the_unit_is_valid_and_its_capabilities_are_enough(gilscope, spawn, tmp_path):
    text, unit = UNIT.read_text(), tmp_path / UNIT.name.replace("@", "@app")
    unit.write_text(text.replace("/usr/local/bin/gilscope", str(installed.BINARY)))
    (tmp_path / "app.service").write_text("[Service]\nExecStart=/bin/true\n")
    assert unit.name not in spawn(installed.tool("systemd-analyze"), "verify", unit).wait().stderr

    granted = only(re.findall(r"^CapabilityBoundingSet=(.*)", text, re.M))
    bounds = "-all" + granted.lower().replace(" ", "").replace("cap_", ",+")
    under = ["setpriv", "--no-new-privs", f"--bounding-set={bounds}", "--inh-caps=-all"]
    program = "def idle(): print('ready', flush=True); input()\nidle()"
    target = spawn(installed.python(), "-c", program, user=NOBODY, group=NOBODY, cwd="/")
    target.read_line("ready")
    tracer = gilscope.start("stalls", "-p", target.pid, "--json", "--save", tmp_path, under=under)
    os.kill(tracer.pid, signal.SIGUSR1)
    recording = next_entry(tracer, "saved")["recording"]
    assert gilscope.run("report", recording, "-o", "-").folded().share("idle") > 0.9
