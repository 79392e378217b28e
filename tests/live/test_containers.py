"""Targets and tracers in namespaces of their own, and the least privileges that work."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import installed, namespaces
from support.contention import BLAME, assert_blamed, assert_contended
from support.namespaces import NEW_PIDS, after, innermost, with_capabilities

CONTENTION = installed.WORKLOADS / "contention.py"
NEW_CLOCK = ["unshare", "--time", "--monotonic=1000000", "--fork", "--kill-child"]
NEW_USERS = ["unshare", "--user", "--map-root-user"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def library(name):
    return next(Path("/usr/lib").glob(f"*-linux-gnu/{name}")).resolve()


@pytest.fixture
def container(tmp_path):
    """container(script) is a prefix for a root of its own: an overlay of /usr, and /app."""
    (tmp_path / "root").mkdir()

    def prefix(script=""):
        return NEW_PIDS + after(f"""
            mount -t tmpfs -o mode=755 root {tmp_path}/root
            cd {tmp_path}/root
            mkdir usr app proc old .upper .work
            mount -t overlay -o lowerdir=/usr,upperdir=.upper,workdir=.work image usr
            cp {installed.WORKLOADS}/*.py app
            chmod -R a+rX app
            ln -s usr/bin usr/sbin usr/lib usr/lib64 .
            mount -t proc proc proc
            {script}
            PATH=/usr/bin:/usr/sbin
            pivot_root . old
            umount -l old
        """)

    return prefix


def trace_from_outside(gilscope, target, source, under=()):
    pid = innermost(target)
    tracer = gilscope.start("hist", "-p", pid, "--json", *source, under=under)
    truth = target.run()
    report = namespaces.interrupt(tracer).report()
    assert_contended(report.process(pid), truth, source, namespaces.outer_tids(pid))
    assert {each["name"] for each in report.threads} == {"MainThread", *truth["threads"]}
    return report


def test_target_in_every_kind_of_namespace(gilscope, workload, container, source):
    target = workload("/app/contention.py", under=container() + NEW_CLOCK + NOBODY + NEW_USERS)
    for kind in "pid", "mnt", "user", "time":
        theirs = os.readlink(f"/proc/{innermost(target)}/ns/{kind}")
        assert theirs != os.readlink(f"/proc/self/ns/{kind}")
    trace_from_outside(gilscope, target, source)


def test_stacks_from_a_container(gilscope, workload, container):
    target = workload("/app/contention.py", under=container())
    pid = innermost(target)
    tracer = gilscope.start("record", "-p", pid, "--native", *BLAME, "-o", "-")
    truth = target.run()
    assert_blamed(tracer.stop().folded(), truth, "rival")
    assert "rival (/app/contention.py:" in tracer.stdout


@pytest.fixture
def decoy(workload):
    """Has pid 1 in its namespace, as the target has in another, and its threads' ids too."""
    decoy = workload("contention.py", python=installed.python("3.13"), under=NEW_PIDS)
    assert decoy.facts["pid"] == 1
    return decoy


def test_tracer_outside_ignores_a_decoy(gilscope, workload, decoy, source):
    target = workload("contention.py", under=NEW_PIDS)
    decoy.go()
    assert len(trace_from_outside(gilscope, target, source)["processes"]) == 1


@pytest.mark.parametrize("clock", [[], NEW_CLOCK], ids=["host-clock", "own-clock"])
def test_sidecar_ignores_a_decoy(gilscope, workload, container, decoy, source, clock):
    target = workload("/app/contention.py", under=container())
    before_ns = time.monotonic_ns()
    sidecar = namespaces.beside(target) + clock
    tracer = gilscope.start("hist", "-p", 1, "--json", *source, under=sidecar)
    decoy.go()
    truth = target.run()
    report = namespaces.interrupt(tracer).report()
    assert_contended(report.process(), truth, source)
    assert len(report.threads) == 3
    assert before_ns < report["start_ns"] < report["end_ns"] < time.monotonic_ns()
    assert report.thread(1)["wall_ns"] == report.window_ns > truth["span_ns"]


def test_sidecar_with_the_wrong_proc_is_told_so(gilscope):
    assert "mount -t proc" in gilscope.refusal("-p", 1, under=["unshare", "--pid", "--fork"])


def test_tracer_in_a_user_namespace_is_told_so(gilscope, workload):
    assert "user namespace" in gilscope.refusal(workload("contention.py"), under=NEW_USERS)


def nobody_with(*names):
    granted = ",".join(f"+{name}" for name in names)
    return [*NOBODY, f"--inh-caps={granted}", f"--ambient-caps={granted}"]


BASIC = ["bpf", "perfmon"]
READING = [*BASIC, "sys_ptrace", "dac_read_search"]
EITHER_ROUTE = pytest.mark.parametrize(
    "tracer", [[], with_capabilities(*READING)], ids=["by-mapping", "by-path"]
)


@EITHER_ROUTE
def test_another_python_mounted_over_the_path(gilscope, workload, tracer):
    other = Path(installed.python("3.13")).resolve()
    path = Path(installed.python()).resolve()
    under = ["unshare", "--mount", *after(f"mount --bind {other} {path}")]
    target = workload("contention.py", under=under, env={"PYTHONHOME": str(other.parents[1])})
    assert os.readlink(f"/proc/{target.pid}/exe") == str(path)
    report = trace_from_outside(gilscope, target, [], tracer)
    assert report.process()["python"].startswith("3.13.")


@pytest.fixture
def shared_python(workload, compile_c, container):
    """Starts a program with libpython in a container, and returns it with its files' paths."""

    def start(under=()):
        setup = f"install -m 755 {compile_c('embedder.c', '-lpython3.11')} usr/bin/service"
        command = ["/usr/bin/service", "-B", "/app/contention.py"]
        target = workload(*command, under=[*container(setup), *under])
        files = command[0], library("libpython3.11.so"), library("libc.so.6")
        return target, [Path(f"/proc/{innermost(target)}/root{file}") for file in files]

    return start


def upgrade(path):
    path.unlink()
    shutil.copy(installed.python("3.13"), path)


@pytest.mark.parametrize("change", [Path.unlink, upgrade], ids=["deleted", "replaced"])
def test_binaries_changed_on_disk(gilscope, shared_python, source, change):
    target, files = shared_python()
    for file in files:
        change(file)
    trace_from_outside(gilscope, target, source)


@pytest.mark.parametrize("link", ["/{}", "../../../../../../../../{}", "/proc/1/cwd/../{}", None])
def test_link_in_the_target_never_leads_to_the_host(
    gilscope, workload, compile_c, container, tmp_path, link
):
    """The one file that names a function is on the host. Without a link, it is copied in."""
    program = compile_c("thread_churn.c", "-Wl,--build-id")
    notes = subprocess.check_output([installed.tool("readelf"), "-n", program], text=True)
    directory, name = re.search(r"Build ID: (..)(\w+)", notes).groups()
    debug_file = f"usr/lib/debug/.build-id/{directory}/{name}.debug"
    placing = f"ln -s {link.format(program)}" if link else f"cp {program}"
    setup = (
        f"strip -o app/churn {program}; mkdir -p $(dirname {debug_file}); {placing} {debug_file}"
    )
    target = workload("/app/churn", under=container(setup))
    tracer = gilscope.start("record", "-p", innermost(target), "--native", "-o", "-")
    target.send(0)
    target.truth()
    stacks = tracer.stop().folded()
    assert stacks.matching("[on-cpu]")
    assert bool(stacks.matching("be_busy")) == (link is None)


@pytest.fixture
def anyones_binary(monkeypatch, tmp_path):
    """An ordinary user may have no way into the checkout, so the binary is passed open."""
    copy = shutil.copy(installed.BINARY, tmp_path)
    os.chmod(copy, 0o755)
    with open(copy) as file:
        monkeypatch.setattr(installed, "BINARY", Path(f"/proc/self/fd/{file.fileno()}"))
        yield {"pass_fds": [file.fileno()]}


def named_capabilities(text):
    return {name.lower() for name in re.findall(r"CAP_(\w+)", text)}


# Who traces, who is traced, and the least that it takes.
SETTINGS = {
    "root-traces-root": (with_capabilities, [], [*BASIC, "sys_ptrace"]),
    "root-traces-user": (with_capabilities, NOBODY, READING),
    "user-traces-itself": (nobody_with, NOBODY, BASIC),
    "user-traces-root": (nobody_with, [], READING),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_least_capabilities(gilscope, workload, container, anyones_binary, setting):
    holding, owner, least = SETTINGS[setting]
    target = workload("/app/contention.py", under=container() + owner)
    pid = innermost(target)
    for missing in least:
        under = holding(*set(least) - {missing})
        complaint = gilscope.refusal("-p", pid, under=under, **anyones_binary)
        assert named_capabilities(complaint) == {missing}

    options = {"under": holding(*least), **anyones_binary}
    hist = gilscope.start("hist", "-p", pid, "--json", **options)
    record = gilscope.start("record", "-p", pid, *BLAME, "-o", "-", **options)
    truth = target.run()
    assert_contended(hist.stop().report().process(), truth, tids=namespaces.outer_tids(pid))
    assert_blamed(record.stop().folded(), truth, "rival")


def test_command_does_not_inherit_the_capabilities_for_tracing(gilscope, anyones_binary):
    under = nobody_with(*READING, "net_bind_service")
    command = ["grep", "CapEff", "/proc/self/status"]
    tracer = gilscope.run("--json", "--", *command, under=under, **anyones_binary)
    net_bind_service = 10
    assert int(tracer.read_line("CapEff").split()[1], 16) == 1 << net_bind_service


def test_both_reading_capabilities_are_named_at_once(gilscope, workload, container):
    pid = innermost(workload("/app/contention.py", under=container() + NOBODY))
    complaint = gilscope.refusal("-p", pid, under=with_capabilities(*BASIC))
    assert named_capabilities(complaint) == {"sys_ptrace", "dac_read_search"}


def test_uprobes_work_with_sys_admin_or_name_it(gilscope, workload):
    target = workload("contention.py")
    for scope in [target], ["--", "true"]:
        complaint = gilscope.refusal("--uprobes", *scope, under=with_capabilities(*READING))
        assert named_capabilities(complaint) == {"sys_admin"}
    trace_from_outside(
        gilscope, target, ["--uprobes"], with_capabilities("sys_admin", "sys_ptrace")
    )


def test_deleted_libpython_needs_checkpoint_restore(gilscope, shared_python):
    target, files = shared_python()
    for file in files:
        upgrade(file)
    complaint = gilscope.refusal("-p", innermost(target), under=with_capabilities(*READING))
    assert named_capabilities(complaint) == {"checkpoint_restore"}
    trace_from_outside(gilscope, target, [], with_capabilities(*READING, "checkpoint_restore"))


def test_private_libpython_needs_dac_read_search(gilscope, workload, compile_c, tmp_path):
    private = shutil.copy(library("libpython3.11.so"), tmp_path)
    os.chown(private, 65534, 65534)
    os.chmod(private, 0o600)
    program = compile_c("embedder.c", "-lpython3.11")
    target = workload(program, "-B", CONTENTION, env={"LD_LIBRARY_PATH": str(tmp_path)})
    complaint = gilscope.refusal(target, under=with_capabilities(*BASIC, "sys_ptrace"))
    assert named_capabilities(complaint) == {"dac_read_search"}
    trace_from_outside(gilscope, target, [], with_capabilities(*READING))


def test_unreadable_child_is_counted_and_stops_nothing(gilscope, spawn):
    parent = spawn(*namespaces.WRAPPER, *NOBODY, "sh", "-c", "echo ready; read line")
    parent.read_line("ready")
    under = with_capabilities(*BASIC, "sys_ptrace")
    tracer = gilscope.run("-p", parent.pid, "-f", "--json", 0.01, 1, under=under)
    assert named_capabilities(tracer.complaint()) == {"dac_read_search"}
    assert tracer.report()["lost"] == {"unreadable_processes": 1}
    assert [process["gil"] for process in tracer.report()["processes"]].count("unreadable") == 1
    assert tracer.report().thread(innermost(parent))["gil_wait_ns"] is None
