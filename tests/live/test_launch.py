"""A command after `--` behaves as it does alone."""

import fcntl
import os
import shlex
import signal
import termios
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import installed
from support.child import Child, wait_until
from support.pipes import full_pipe
from support.tracer import Gilscope, Tracer

SIGNAL_LOG = [installed.python(), "-B", installed.WORKLOADS / "signal_log.py"]
Spawn = Callable[..., Child]


def deliveries(child: Child) -> list[str]:
    return [line.split()[1] for line in child.stderr.splitlines() if line.startswith("got")]


def finish(tracer: Tracer) -> list[str]:
    """Signals are relayed in order, so a duplicate would arrive before this last one."""
    tracer.read_line("got", stderr=True)
    return deliveries(tracer.stop(signal.SIGUSR2, status=7))


@pytest.mark.parametrize(
    ("name", "senders", "argument"),
    [
        ("SIGINT", [os.killpg], ""),
        ("SIGTERM", [os.kill], ""),
        ("SIGTERM", [os.kill, os.killpg], ""),
        ("SIGUSR1", [os.killpg], ""),
        ("SIGHUP", [os.killpg], "leave"),
    ],
    ids=["group", "process", "as-timeout-does", "not-for-gilscope", "own-group"],
)
def test_signal_is_delivered_once(
    gilscope: Gilscope, name: str, senders: list[Callable[[int, int], None]], argument: str
) -> None:
    tracer = gilscope.start("--json", "--", *SIGNAL_LOG, argument)
    tracer.read_line("ready", stderr=True)
    for send in senders:
        send(tracer.pid, getattr(signal, name))
    assert finish(tracer) == [name]
    assert tracer.report().threads


def test_signal_is_passed_on_while_stdout_is_stalled(gilscope: Gilscope) -> None:
    with full_pipe() as (_, pipe):
        tracer = gilscope.start(0.001, "--", *SIGNAL_LOG, stdout=pipe)
        tracer.read_line("ready", stderr=True)
        tracer.process.terminate()
        assert finish(tracer) == ["SIGTERM"]


@pytest.mark.parametrize(
    "changes", [[], ["--ignore-signal=CHLD,PIPE,QUIT,XFSZ,HUP", "--block-signal=USR1,INT"]], ids=len
)
def test_command_inherits_what_gilscope_did(
    gilscope: Gilscope, spawn: Spawn, changes: list[str]
) -> None:
    under = ["prlimit", "--nofile=500:", "env", *changes]
    files = ["/proc/self/status", "/proc/self/limits"]
    command = ["grep", "-hE", "^(SigBlk|SigIgn|Umask|Max open)", *files]
    alone = spawn(*under, *command).wait().stdout
    assert len(alone.splitlines()) == 4
    assert gilscope.run("--", *command, under=under).stdout.startswith(alone)


def test_commands_failure_comes_before_gilscopes(gilscope: Gilscope) -> None:
    with open("/dev/full", "w") as full:
        assert "space" in gilscope.run("--", "sh", "-c", "exit 5", stdout=full, status=5).stderr


def test_no_follow_leaves_out_the_commands_children(gilscope: Gilscope) -> None:
    command = ["--json", "--", "sh", "-c", "/bin/true; exit"]
    assert len(gilscope.run(*command).report()["processes"]) == 2
    assert len(gilscope.run("--no-follow", *command).report()["processes"]) == 1


@pytest.fixture
def terminal(spawn: Spawn) -> Iterator[tuple[Child, Callable[[str], int]]]:
    """A shell with job control, and a function that types into its terminal."""
    keyboard, device = os.openpty()
    shell = spawn(
        *["env", "PS1=", "dash", "-i"],
        stdin=device,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    yield shell, lambda text: os.write(keyboard, text.encode())
    os.close(device)
    os.close(keyboard)


@pytest.mark.usefixtures("gilscope")
def test_terminal_and_job_control(terminal: tuple[Child, Callable[[str], int]]) -> None:
    shell, press = terminal
    press(shlex.join(map(str, [installed.BINARY, "--json", "--", *SIGNAL_LOG, "read"])) + "\n")
    shell.read_line("Tracing", stderr=True)
    press("typed\n")
    shell.read_line("read typed", stderr=True)
    pid = int(shell.read_line("ready", stderr=True).split()[1])
    status = Path(f"/proc/{pid}/status")
    try:
        press("\x1a")
        shell.read_line("[1]", stderr=True)
        wait_until(lambda: "State:\tT" in status.read_text(), "Ctrl-Z to stop the command")
        press("fg; echo status $?\n")
        wait_until(lambda: "State:\tS" in status.read_text(), "fg to continue it")
        press("\x03")
        shell.read_line("got", stderr=True)
        shell.read_line("{")
    finally:
        os.kill(os.getpgid(pid), signal.SIGUSR2)
    assert shell.read_line("status") == "status 7"
    assert deliveries(shell) == ["SIGINT"]
