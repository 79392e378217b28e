"""Each way to get gilscope onto a machine ends in a program that does its job there."""

import json
import os
import re
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path

import pytest
from test_top import terminal  # noqa: F401

from support import installed
from support.child import Workload
from support.contention import assert_blamed, assert_contended
from support.namespaces import after
from support.outputs import only
from support.shipped import BUILD, built, output
from support.tracer import Gilscope

PRIVATE = ["unshare", "--mount", "--net"]


def enter(root, prepare=""):
    """A prefix that runs a command in `root`, with no network and only the kernel's own files."""
    script = f"""{prepare}
        cd {root} && mkdir -p proc sys dev
        mount -t proc proc proc && mount --rbind /sys sys && mount --rbind /dev dev"""
    return [*PRIVATE, *after(script), installed.tool("chroot"), root]


def make(directory, *arguments):
    """The options of a make that is running the tests must not reach this one."""
    return output("make", "-sC", directory, *arguments, env={"PATH": "/usr/bin:/usr/sbin"})


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def assert_finds_the_rivals(gilscope, target, **options):
    tracer = gilscope.start("why", target, "--json", cwd="/", **options)
    truth = target.run()
    finding = json.loads(tracer.stop().stdout)["findings"][0]
    assert (finding["pid"], finding["function"]) == (truth["pid"], "rival")


def test_the_package_works_in_a_clean_debian(gilscope, spawn, workload, tmp_path, monkeypatch):
    lower = installed.require(installed.CACHE / "clean-root/root")
    assert not os.path.exists(f"{lower}/usr/share/doc/libbpf1")
    root, layers = tmp_path / "root", tmp_path / "layers"
    prepare = f"""mkdir {root} {layers} && mount -t tmpfs layers {layers} && cd {layers}
        mkdir upper work
        mount -t overlay -o lowerdir={lower},upperdir=upper,workdir=work x {root}
        cp {built("deb/*.deb")} {installed.WORKLOADS}/protocol.py {root}
        cp {installed.WORKLOADS}/contention.py {root}"""
    keeper = spawn(*enter(root, prepare), "sh", "-c", "echo entered; exec cat")
    keeper.read_line("entered")
    inside = ["nsenter", "--target", keeper.pid, "--mount", "--net", "--root", "--wd"]
    inside += ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
    spawn(*inside, "sh", "-c", "apt-get install -y --no-install-recommends /*.deb").wait()

    assert output(*inside, "dpkg", "--verify", "gilscope") == ""
    assert output(*inside, "find", "/etc", "-name", "*gilscope*") == ""
    unit = output(*inside, "cat", "/lib/systemd/system/gilscope-export.service")
    monkeypatch.setattr(installed, "BINARY", re.search(r"ExecStart=(\S+)", unit)[1])
    target = workload("/contention.py", 1, python="/usr/bin/python3", under=inside)
    assert_finds_the_rivals(gilscope, target, under=inside)

    spawn(*inside, "dpkg", "--remove", "gilscope").wait()
    assert output(*inside, "find", "/usr", "-name", "*gilscope*") == ""


def test_lintian_misses_only_a_licence():
    lintian = [installed.tool("lintian"), "--allow-root", "--fail-on=none", built("deb/*.deb")]
    assert output(*lintian) == "E: gilscope: no-copyright-file\n"


def test_a_clone_builds_installs_and_works(gilscope, workload, tmp_path, monkeypatch):
    """GCC has built the binary under test, so this build is clang's turn."""
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    output(installed.tool("git"), "clone", "--quiet", "--depth=1", installed.ROOT.as_uri(), clone)
    make(clone, f"-j{os.cpu_count()}", "install", f"PREFIX={prefix}", "CC=clang-22")
    assert output("git", "-C", clone, "status", "--porcelain") == ""
    shutil.rmtree(clone)
    monkeypatch.setattr(installed, "BINARY", prefix / "bin/gilscope")
    assert_finds_the_rivals(gilscope, workload("contention.py", 1))


@pytest.mark.parametrize(
    ("choice", "cause", "remedy"),
    [
        ("CC=gcc-12", "'gcc-12' is GCC 12", "CC=clang-22"),
        ("CC=absent", "'absent' is missing", "CC=clang-22"),
        ("CLANG=gcc-12", "'gcc-12' is GCC 12", "Install clang-22"),
    ],
)
def test_an_unfit_compiler_gets_one_error(tmp_path, choice, cause, remedy):
    installed.tool("gcc-12")
    command = ["make", "-sj4", "-C", installed.ROOT, f"BUILD={tmp_path}", "CC=clang-22", choice]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": "/usr/bin"})
    error = only(line for line in result.stderr.splitlines() if "unfinished jobs" not in line)
    assert result.returncode and cause in error and remedy in error


def test_uninstall_removes_what_install_staged_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    (stage / "opt/bin").mkdir(parents=True)
    (stage / "opt/bin/other").touch()
    where = [f"BUILD={os.path.relpath(BUILD, installed.ROOT)}", f"DESTDIR={stage}", "PREFIX=/opt"]
    make(installed.ROOT, "install", *where)
    assert {"opt/bin/gilscope", "opt/share/man/man1/gilscope.1"} < files_under(stage)
    units = [unit.read_text() for unit in stage.rglob("*.service")]
    assert len(units) == 2 and all("ExecStart=/opt/bin/gilscope " in unit for unit in units)
    make(installed.ROOT, "uninstall", *where)
    assert files_under(stage) == {"opt/bin/other"}
    assert not list(stage.rglob("*gilscope*"))


@pytest.fixture
def empty_root(gilscope, tmp_path, monkeypatch):
    """The prefix that enters a root whose one file is the static binary."""
    shutil.copy(built("static/gilscope"), tmp_path)
    monkeypatch.setattr(installed, "BINARY", "/gilscope")
    return enter(tmp_path)


def test_the_static_binary_runs_hist(gilscope, workload, empty_root, source):
    target = workload("contention.py")
    tracer = gilscope.start("hist", target, "--json", *source, under=empty_root)
    truth = target.run()
    assert_contended(tracer.stop().report().process(), truth, source)


def test_the_static_binary_runs_record(gilscope, workload, empty_root, tmp_path):
    target = workload("contention.py")
    options = ["--native", "--view", "gil-blame", "-o", "-", "-o", "/profile.json"]
    tracer = gilscope.start("record", target, *options, under=empty_root)
    truth = target.run()
    assert_blamed(tracer.stop().folded(), truth, "rival")
    profile = json.loads((tmp_path / "profile.json").read_text())
    assert set(truth["threads"]) <= {thread["name"] for thread in profile["threads"]}


def test_the_static_binary_records_and_reports(
    gilscope: Gilscope, workload: Callable[..., Workload], empty_root: list[str], tmp_path: Path
) -> None:
    word = uuid.uuid4().hex
    target = workload("contention.py", 1, word)
    name = ["--name", f"contention.py 1 {word}$"]
    tracer = gilscope.start("why", *name, "-o", "/a.gilscope", under=empty_root)
    target.run()
    assert "rival" in tracer.stop().stdout
    gilscope.run("report", "/a.gilscope", "-o", "/a.html", "-o", "/a.svg", under=empty_root)
    gilscope.run("diff", "/a.gilscope", "/a.gilscope", "-o", "/diff.html", under=empty_root)
    assert all(
        "rival" in (tmp_path / page).read_text() for page in ("a.html", "a.svg", "diff.html")
    )


def test_top_without_terminfo_names_a_remedy_that_works(terminal, workload, empty_root, tmp_path):  # noqa: F811
    target = workload("contention.py")
    (tmp_path / "enter").write_text(f'exec {shlex.join(map(str, empty_root))} "$@"')
    terminal.start("-p", target.pid, before=f"sh {tmp_path}/enter")
    terminal.wait_restored(1)
    remedy = re.search("TERMINFO to what (`.*`)", terminal.text("-J"))[1]
    terminal.show(target, before=f"TERMINFO={remedy} sh {tmp_path}/enter")
    terminal.press("q")
    terminal.wait_restored(0)
