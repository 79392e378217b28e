"""Processes started by a test. Every wait has a time-out, and a failure shows their output."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from collections import namedtuple
from pathlib import Path

TIMEOUT = float(os.environ.get("GILSCOPE_TEST_TIMEOUT", 30))

Schedstat = namedtuple("Schedstat", "cpu_ns run_queue_ns slices")


def wait_until(condition, what):
    """Polls for a state that has no event of its own, and returns it."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.005)
    return result


class Output:
    """One pipe, drained in the background so that its writer never blocks."""

    def __init__(self, pipe):
        self.lines = []
        self._consumed = 0
        self._closed = pipe is None
        self._changed = threading.Condition()
        if pipe:
            threading.Thread(target=self._drain, args=[pipe], daemon=True).start()

    def _drain(self, pipe):
        with pipe:
            for line in pipe:
                with self._changed:
                    self.lines.append(line)
                    self._changed.notify_all()
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def next_line(self, prefix):
        """The next unread line that starts with `prefix`, or None at the end or on time-out."""
        deadline = time.monotonic() + TIMEOUT
        with self._changed:
            while self._changed.wait_for(
                lambda: self._consumed < len(self.lines) or self._closed,
                deadline - time.monotonic(),
            ) and self._consumed < len(self.lines):
                line = self.lines[self._consumed].decode()
                self._consumed += 1
                if line.startswith(prefix):
                    return line.rstrip("\n")
        return None

    def wait_closed(self):
        with self._changed:
            return self._changed.wait_for(lambda: self._closed, TIMEOUT)

    def text(self, errors="strict"):
        return b"".join(self.lines).decode(errors=errors)


class Child:
    """A process in a group of its own. `options` go to subprocess.Popen."""

    def __init__(self, *command, **options):
        self.command = [str(word) for word in command]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(self.command, start_new_session=True, **pipes | options)
        self.pid = self.process.pid
        self._stdout = Output(self.process.stdout)
        self._stderr = Output(self.process.stderr)

    @property
    def stdout(self):
        return self._stdout.text()

    @property
    def stderr(self):
        return self._stderr.text()

    def __repr__(self):
        return (
            f"{' '.join(self.command)} (status {self.process.poll()})\n"
            f"stdout: {self._stdout.text('replace')[-2000:]}\n"
            f"stderr: {self._stderr.text('replace')[-4000:]}"
        )

    def read_line(self, prefix="", stderr=False):
        line = (self._stderr if stderr else self._stdout).next_line(prefix)
        assert line is not None, f"no line starting {prefix!r} from {self}"
        return line

    def schedstats(self):
        """The kernel's own account of each thread, by tid."""
        return {
            int(task.name): Schedstat(*map(int, (task / "schedstat").read_text().split()))
            for task in self._tasks()
        }

    def wait_idle(self):
        """Waits until every thread sleeps and stays asleep. Returns their schedstats."""

        def settled():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread exited
                before = self.schedstats()
                time.sleep(0.01)
                asleep = all("State:\tS" in (task / "status").read_text() for task in self._tasks())
                return asleep and self.schedstats() == before and before

        return wait_until(settled, "every thread to sleep")

    def _tasks(self):
        return Path(f"/proc/{self.pid}/task").iterdir()

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def wait(self, status=0):
        """Waits for the exit and for all output, and checks the status."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(TIMEOUT)
        assert self.process.returncode is not None, f"timed out waiting for {self}"
        assert self._stdout.wait_closed() and self._stderr.wait_closed(), f"pipes left open: {self}"
        assert self.process.returncode == status, f"expected status {status} from {self}"
        return self

    def stop(self, signal_number=signal.SIGINT, status=0):
        self.process.send_signal(signal_number)
        return self.wait(status)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait(TIMEOUT)
        if self.process.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.close()


class Workload(Child):
    """The test's end of the protocol in tests/workloads/protocol.py."""

    def expect(self, word):
        """The facts in the workload's next `word` line."""
        return json.loads(self.read_line(word).removeprefix(word) or "{}")

    def wait_ready(self):
        self.facts = self.expect("ready")
        return self

    def go(self):
        self.send("go")

    def get_going(self):
        """For a workload that says `running` once its endless load is under way."""
        self.go()
        self.expect("running")
        return self

    def truth(self):
        return self.expect("done")

    def run(self):
        self.go()
        return self.truth()

    def finish(self):
        """Lets the workload exit, and checks that it does so cleanly."""
        self.process.stdin.close()
        return self.wait()
