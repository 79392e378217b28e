"""The files of `record`: their real consumers agree, and they are safe for root to write."""

import gzip
import os
import pstats
import re
import signal
import stat
import subprocess
from collections import Counter

import pytest
from pytest import approx

from support import installed
from support.outputs import Folded, only
from support.timeline import Timeline

VIEWS = ["wall", "cpu", "offcpu", "gil-wait", "gil-blame", "gil-held"]
NAMES = ["run.folded", "run.pb.gz", "run.pstats", "run.json.gz"]
ODD_NAME = 'a;b\n"\x1b[2J я😀 1'
SHOWN_NAME = 'a;b\\x0a"\\x1b[2J я😀 1'
USER, OTHER_USER = 12345, 12346
UNDER_SUDO = ["env", f"SUDO_UID={USER}", f"SUDO_GID={USER}"]


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def pprof(directory, *flags):
    return output_of(installed.tool("pprof"), "-unit=ns", *flags, directory / "run.pb.gz")


def pprof_cumulative_us(directory, *flags):
    """By function, and in all under the key None."""
    text = pprof(directory, "-top", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +(\d+)ns +\S+%  (.*)$", text, re.MULTILINE)
    rows.append((re.search(r"accounting for (\d+)", text)[1], None))
    return Counter({name: int(ns) / 1000 for ns, name in rows})


def all_files(directory):
    return [word for name in NAMES for word in ["-o", directory / name]]


def read_folded(directory):
    return Folded.parse((directory / "run.folded").read_text())


def assert_same_totals(directory):
    folded = read_folded(directory)
    total_us = approx(folded.total(), abs=1)
    assert folded.total() > 0
    assert pprof_cumulative_us(directory)[None] == total_us
    assert pstats.Stats(str(directory / "run.pstats")).total_tt * 1e6 == total_us
    flamegraph = installed.tool("flamegraph.pl")
    svg = output_of("perl", flamegraph, "--countname", "us", directory / "run.folded")
    assert f"all ({folded.total():,} us" in svg


@pytest.mark.parametrize("view", VIEWS)
def test_consumers_report_the_same_totals(gilscope, workload, tmp_path, view):
    target = workload("recursive_naps.py", ODD_NAME)
    gilscope.trace("record", target, "--view", view, *all_files(tmp_path))
    assert_same_totals(tmp_path)
    assert re.search(rf"^Type: {view.replace('-', '_')}$", pprof(tmp_path, "-top"), re.MULTILINE)


def test_pprof_has_every_view_and_thread_labels(gilscope, workload, tmp_path):
    _, truth = gilscope.trace(
        "record", workload("recursive_naps.py", "napper"), *all_files(tmp_path)
    )
    wall = read_folded(tmp_path)
    for view, state in [("cpu", "[on-cpu]"), ("gil_wait", "[gil-wait]")]:
        total_us = pprof_cumulative_us(tmp_path, f"-sample_index={view}")[None]
        assert total_us == approx(wall.weight(state), abs=len(wall))
    for label in ["thread=^napper$", f"tid=^{truth['napper']['tid']}$"]:
        focused = pprof_cumulative_us(tmp_path, f"-tagfocus={label}")
        assert focused[None] == approx(wall.weight("napper"), abs=1)
        assert focused["descend"] == approx(wall.weight("descend"), abs=len(wall))


def test_pstats_counts_recursion_once(gilscope, workload, tmp_path):
    gilscope.trace("record", workload("recursive_naps.py", "napper"), *all_files(tmp_path))
    wall = read_folded(tmp_path)
    stats = pstats.Stats(str(tmp_path / "run.pstats")).stats
    nap, descend, repeat = (
        only(key for key in stats if key[2] == name) for name in ["nap", "descend", "repeat"]
    )

    def seconds(function):
        return approx(wall.weight(function) / 1e6, abs=len(wall) / 1e6)

    assert nap[:2] == (str(installed.WORKLOADS / "recursive_naps.py"), 9)
    assert stats[nap][2] == stats[nap][3] == seconds("nap")
    assert stats[descend][3] == seconds("descend")
    assert stats[descend][4].keys() == {descend, repeat}
    assert stats[descend][4][repeat][3] == seconds("descend")


def test_names_stay_text(gilscope, workload, tmp_path):
    gilscope.trace("record", workload("recursive_naps.py", ODD_NAME), *all_files(tmp_path))
    roots = {stack[0] for stack in read_folded(tmp_path)}
    assert roots == {"MainThread", "hog", SHOWN_NAME.replace(";", "\\x3b")}
    assert SHOWN_NAME in pprof(tmp_path, "-tags")
    assert Timeline(tmp_path / "run.json.gz").thread(SHOWN_NAME).weights.weight("nap") > 0


def test_empty_view_gives_files_that_load(gilscope, workload, tmp_path):
    gilscope.trace("record", workload("lone_writer.py", 1), "--view=gil-wait", *all_files(tmp_path))
    assert not read_folded(tmp_path)
    assert pstats.Stats(str(tmp_path / "run.pstats")).total_tt == 0
    assert pprof_cumulative_us(tmp_path, "-sample_index=wall")[None] > 0


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "killed target"])
def test_early_end_leaves_whole_files(gilscope, workload, tmp_path, ending):
    target = workload("recursive_naps.py", "napper")
    tracer = gilscope.start("record", target, "-d", 600, *all_files(tmp_path))
    target.run()
    assert not os.listdir(tmp_path)
    if ending == "killed target":
        target.kill()
        tracer.wait()
    else:
        tracer.stop(signal.Signals[ending])
    assert sorted(os.listdir(tmp_path)) == sorted(NAMES)
    assert_same_totals(tmp_path)
    assert Timeline(tmp_path / "run.json.gz").thread("napper").weights.weight("nap") > 0


def test_killed_tracer_leaves_the_old_file(gilscope, workload, tmp_path):
    (tmp_path / "run.folded").write_text("old")
    gilscope.start("record", workload("lone_writer.py", 1), *all_files(tmp_path)).kill()
    assert os.listdir(tmp_path) == ["run.folded"]
    assert (tmp_path / "run.folded").read_text() == "old"


@pytest.fixture
def record_briefly(gilscope, workload):
    def run(*arguments, **options):
        return gilscope.run(
            "record", workload("lone_writer.py", 1), "-d", 0.01, *arguments, **options
        )

    return run


def test_files_belong_to_the_user_who_ran_sudo(record_briefly, tmp_path):
    record_briefly(*all_files(tmp_path), under=UNDER_SUDO, umask=0o027)
    for name in NAMES:
        status = (tmp_path / name).stat()
        assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (USER, USER, 0o640)


@pytest.mark.parametrize(
    "path, reason",
    [
        ("link.folded", "is a symbolic link"),
        ("planted/run.folded", "another user's symbolic link"),
        ("own/run.folded", "another user's symbolic link"),
        ("absent/run.folded", "No such file"),
        ("private", "is a directory"),
    ],
)
def test_bad_path_fails_before_tracing(record_briefly, tmp_path, path, reason):
    precious = tmp_path / "private/run.folded"
    precious.parent.mkdir()
    precious.write_text("precious")
    (tmp_path / "link.folded").symlink_to(precious)
    (tmp_path / "planted").symlink_to(precious.parent)
    (tmp_path / "own").symlink_to("planted")
    os.lchown(tmp_path / "planted", OTHER_USER, OTHER_USER)
    tracer = record_briefly("--format=folded", "-o", tmp_path / path, under=UNDER_SUDO, status=1)
    assert reason in only(tracer.stderr.splitlines())
    assert precious.read_text() == "precious"


def test_device_is_not_replaced(record_briefly, tmp_path):
    null = tmp_path / "null.folded"
    os.mknod(null, stat.S_IFCHR | 0o666, os.stat(os.devnull).st_rdev)
    record_briefly("-o", null, under=UNDER_SUDO)
    assert null.is_char_device() and null.stat().st_uid == 0


def on_small_disk(directory, options, prepare="true"):
    """A prefix that runs a command with a private tmpfs, and then prints the files on it."""
    script = f"""mount -t tmpfs -o {options} none "$0" && cd "$0" && {prepare} || exit 99
        "$@"; status=$?; ls -A; cat run.* 2>/dev/null; exit $status"""
    return ["unshare", "--mount", "sh", "-c", script, directory]


def test_read_only_disk_fails_before_tracing(record_briefly, tmp_path):
    tracer = record_briefly("-o", "run.folded", under=on_small_disk(tmp_path, "ro"), status=1)
    assert "Read-only file system" in only(tracer.stderr.splitlines())


@pytest.mark.parametrize("name", NAMES)
def test_full_disk_keeps_the_old_file(record_briefly, tmp_path, name):
    disk = on_small_disk(tmp_path, "size=1", f"echo old > {name}")
    tracer = record_briefly("-o", name, under=disk, status=1)
    assert tracer.stdout.split() == [name, "old"]
    assert f"cannot write {name}: No space left on device" in tracer.stderr


def test_folded_stacks_can_be_compressed(gilscope, workload, tmp_path):
    files = ["-o", tmp_path / "run.folded", "-o", tmp_path / "run.folded.gz"]
    gilscope.trace("record", workload("lone_writer.py", 1), *files)
    assert gzip.decompress(files[3].read_bytes()) == files[1].read_bytes() != b""


def test_replacing_a_private_file_keeps_it_private(gilscope, workload, tmp_path):
    path = tmp_path / "run.folded"
    path.touch(0o600)
    gilscope.trace("record", workload("lone_writer.py", 1), "-o", path)
    assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o600


def test_terminal_shows_progress(gilscope, workload, tmp_path):
    on_terminal = ["sh", "-c", 'exec script --quiet --return --command "$*" /dev/null', "sh"]
    target = workload("lone_writer.py", 1)
    tracer = gilscope.run(
        "record", target, "-d", 0.3, "-o", tmp_path / "x.folded", under=on_terminal
    )
    assert re.search(r"\d\.\d s, \d+ stacks, 0 lost", tracer.stdout)
