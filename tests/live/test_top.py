"""gilscope top, typed into a shell in a private tmux server."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support import installed
from support.child import wait_until

PROMPT = "prompt>"
HOSTILE = "\x1b]2;owned\x07\x1b[2J\n%n"


class Terminal:
    def __init__(self, spawn, directory):
        self._socket = directory / "tmux"
        self._command = [installed.tool("tmux"), "-u", "-S", self._socket, "-f", "/dev/null"]
        spawn(*self._command, "-D")
        wait_until(self._socket.exists, "tmux to start")
        # Unlike bash, dash leaves the terminal's modes as a program left them.
        shell = ["env", "-u", "NO_COLOR", "LC_ALL=C.UTF-8", f"PS1={PROMPT}", "dash", "-i"]
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, *shell)
        self.wait_for(PROMPT)
        self.modes_before = self.modes()

    def tmux(self, *words):
        command = [*self._command, *map(str, words)]
        return subprocess.check_output(command, timeout=60).decode()

    def ask(self, variable):
        return self.tmux("display-message", "-p", variable).strip()

    def modes(self):
        line = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])
        return line, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_for(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.M), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.text()}") from None

    def start(self, *arguments, before=""):
        words = shlex.join(map(str, [installed.BINARY, "top", *arguments]))
        self.tmux("send-keys", "-l", f'{before} {words}; echo "status=$?"\n')

    def show(self, *targets, before=""):
        self.start("-p", ",".join(str(target.pid) for target in targets), 0.1, before=before)
        self.wait_for("MainThread")

    def top_pid(self):
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def wait_restored(self, status):
        self.wait_for(f"status={status}$")
        assert self.modes() == self.modes_before


@pytest.fixture
def terminal(gilscope, spawn, tmp_path_factory):
    terminal = Terminal(spawn, tmp_path_factory.mktemp("tmux"))
    yield terminal
    terminal.tmux("kill-server")


def test_it_shows_bars_blame_and_waits_and_then_a_stack(terminal, workload):
    terminal.show(workload("web_mix.py").get_going())
    terminal.wait_for(r"\d+ poller +█*▒+")
    terminal.wait_for(r"MainThread +·{20} +0% +0% +0% +100%")
    terminal.wait_for(r"WAIT FOR THE GIL.*\n.*% .* spin \(.*protocol.py:\d+\).* renderer")
    terminal.wait_for(r"HOT FUNCTIONS.*\n.*% .* spin \(")
    terminal.wait_for(r"4.10ms\+│ .*[░▒]")
    assert re.search(r"\x1b\[[\d;]*31m", terminal.text("-e"))

    terminal.press(*"sssss")
    terminal.wait_for(r"sort: name(.*\n)+.*MainThread.*\n.*poller.*\n.*renderer")
    terminal.press("Down", "Down", "Down", "Enter")
    terminal.wait_for(r"STACK.* poller *\n poll \(.*web_mix.py:\d+\)\n Thread.run")
    terminal.press("?")
    terminal.wait_for("pause the screen")
    terminal.press("Escape")
    terminal.wait_for(r"^> +\d+ poller")
    terminal.press("q")
    terminal.wait_restored(0)


def test_it_shows_locks_deadlocks_and_idle_pools(terminal, workload):
    terminal.tmux("resize-window", "-x", 120, "-y", 40)
    traffic = workload("lock_traffic.py").get_going()
    terminal.show(traffic, workload("idle_pool.py", 30), workload("lock_knots.py", "own_lock"))
    terminal.wait_for(r"WAITS BY CAUSE.*\n.*lock.*: work \(.*lock_traffic.py")
    terminal.wait_for(r"^ 30 idle pool-\* +·+ ")
    terminal.wait_for(r"own +DEADLOCKED")


def test_it_shows_a_blocked_loop(terminal, workload):
    target = workload("blocked_loops.py", "asyncio")
    terminal.start("-p", target.pid, 2)
    terminal.wait_for("Collecting")
    target.go()
    terminal.wait_for(r"BLOCKED AN EVENT LOOP.*\n.*% .* \(.*\.py:\d+\).*, \d steps?")


def test_a_pause_keeps_the_screen_while_tracing_goes_on(terminal, workload):
    target = workload("web_mix.py")
    terminal.show(target)
    terminal.press("p")
    terminal.wait_for("PAUSED")
    target.get_going()
    terminal.press("r")
    assert "renderer" not in terminal.wait_for("reversed").string
    terminal.press("p")
    terminal.wait_for("renderer")


def test_it_redraws_at_every_size(terminal, workload):
    terminal.show(workload("web_mix.py"))
    for width, height, sign in [
        (140, 50, "P99"),
        (30, 5, r"^ +ID THR.* GIL\n"),
        (1, 1, r"\A.?\n\Z"),
        (80, 24, r"WAITS +MAX\n(.*\n){20} q quit"),
    ]:
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.wait_for(sign)


def test_it_reads_without_colour_or_unicode(terminal, workload):
    terminal.show(workload("web_mix.py", "日本é").get_going(), before="NO_COLOR=1 LC_ALL=C")
    terminal.wait_for(r"poller +#*G+")
    terminal.wait_for(r"\d \?{5} {11}\.{20}")
    terminal.wait_for(r"4.10ms\+\| .*[.o]")
    assert terminal.text().isascii()
    assert not re.search(r"\x1b\[(\d+;)*[34][0-8]", terminal.text("-e"))


def test_names_stay_text(terminal, workload):
    terminal.tmux("resize-window", "-x", 160, "-y", 24)
    terminal.show(workload("web_mix.py", HOSTILE), workload("retitled.py", HOSTILE))
    terminal.wait_for(re.escape(r"\x1b]2;owned\x07\x1b[2J\x0a%n"))
    terminal.press("q")
    terminal.wait_restored(0)
    assert "owned" not in terminal.ask("#{pane_title}")


def test_processes_are_kept_apart(terminal, workload):
    busy, idle = workload("web_mix.py").get_going(), workload("retitled.py", "quiet")
    terminal.show(idle, busy)
    terminal.wait_for(rf"{busy.pid} python3: .* 3 threads.*\n(.*\n){{3}} +{idle.pid} quiet: ")
    terminal.wait_for(rf"GIL in all processes.*\n.*% .* {busy.pid} spin")
    terminal.press("End")
    terminal.wait_for(rf"GIL in pid {idle.pid} *\n No thread waited")


@pytest.mark.parametrize(
    ("name", "status"), [("SIGINT", 0), ("SIGTERM", 0), ("SIGHUP", 0), ("SIGUSR1", 138)]
)
def test_a_signal_restores_the_terminal(terminal, workload, name, status):
    terminal.show(workload("web_mix.py"))
    os.kill(terminal.top_pid(), getattr(signal, name))
    terminal.wait_restored(status)


def test_ctrl_z_and_the_targets_exit_restore_the_terminal(terminal, workload):
    target = workload("web_mix.py")
    terminal.show(target)
    terminal.press("C-z")
    terminal.wait_restored(148)
    terminal.press('fg; echo "status=$?"', "Enter")
    terminal.wait_for("MainThread")
    target.finish()
    terminal.wait_restored(0)
    assert "have exited" in terminal.text()


def test_it_ends_with_its_terminal_even_if_told_to_ignore_hangups(terminal, workload):
    terminal.show(workload("web_mix.py"), before="trap '' HUP;")
    status = Path(f"/proc/{terminal.top_pid()}/status")
    terminal.tmux("new-window", "-d", "cat")
    terminal.tmux("kill-pane")

    def has_ended():
        try:
            return "State:\tZ" in status.read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(has_ended, "top to end")


def test_a_commands_output_waits_until_the_screen_is_gone(terminal):
    program = "import signal, threading; print('out' + 'put', flush=True); signal.pause()"
    terminal.start(0.1, "--", installed.python(), "-c", program)
    assert "output" not in terminal.wait_for("MainThread +·{20}").string
    terminal.press("q")
    terminal.wait_restored(130)
    assert re.search("^output$(.|\n)*KeyboardInterrupt", terminal.text(), re.M)


@pytest.mark.parametrize(
    ("before", "arguments", "status", "complaint"),
    [
        ("TERM=no-such", ["--", "true"], 1, "'no-such' is unknown"),
        ("TERM=dumb", ["--", "true"], 1, "cannot move its cursor"),
        ("", ["--", "/no/such"], 127, "cannot run /no/such"),
    ],
)
def test_a_failure_is_explained(terminal, before, arguments, status, complaint):
    terminal.start(*arguments, before=before)
    terminal.wait_restored(status)
    assert complaint in terminal.text("-J")


def test_a_pipe_is_refused(gilscope):
    assert "needs a terminal" in gilscope.refusal("top", "--", "true")
