"""Runs the gilscope binary."""

import re
import signal
from pathlib import Path

from . import installed
from .child import Child, Workload, wait_until
from .outputs import Folded, Report, only


class Tracer(Child):
    def wait_tracing(self):
        self.tracing_line = self.read_line("Tracing", stderr=True)
        return self

    def wait_measuring(self, pid):
        """For a Python that starts during the trace, and is not measured until found. Needs -v."""
        self.read_line(f"debug: pid {pid}: the kernel has the layout", stderr=True)

    def complaint(self):
        """The one line on stderr besides the `Tracing` line."""
        return only(line for line in self.stderr.splitlines() if not line.startswith("Tracing"))

    def stop_for_peak_mib(self):
        """Stops it, and returns its peak resident size, the writing of its output included."""
        peaks_kb = []

        def has_exited():
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
            peaks_kb.append(int(peak[1]) if peak else 0)
            return not peak

        has_exited()
        self.process.send_signal(signal.SIGINT)
        wait_until(has_exited, "gilscope to exit")
        self.wait()
        return max(peaks_kb) / 1024

    def next_report(self):
        return Report(self.read_line("{"))

    def reports(self):
        return [Report(line) for line in self.stdout.split("\n") if line.startswith("{")]

    def report(self):
        return only(self.reports())

    def folded(self):
        return Folded.parse(self.stdout)


class Gilscope:
    """A Workload among the arguments stands for `-p PID`."""

    def __init__(self, spawn):
        self._spawn = spawn

    def launch(self, *arguments, under=(), **options):
        """Starts gilscope, behind the command `under` if given, and waits for nothing."""
        words = []
        for argument in arguments:
            words += ["-p", argument.pid] if isinstance(argument, Workload) else [argument]
        return self._spawn(*under, installed.BINARY, *words, kind=Tracer, **options)

    def start(self, *arguments, **options):
        """Returns once the probes are live."""
        return self.launch(*arguments, **options).wait_tracing()

    def run(self, *arguments, status=0, **options):
        """Returns once gilscope has exited by itself."""
        return self.launch(*arguments, **options).wait(status)

    def trace(self, command, target, *arguments):
        """Traces `target` from go to done. Returns the stopped tracer and the truth."""
        tracer = self.start(command, target, *arguments)
        truth = target.run()
        return tracer.stop(), truth

    def hist(self, target, *arguments):
        tracer, truth = self.trace("hist", target, "--json", *arguments)
        return tracer.report(), truth

    def record(self, target, *arguments):
        tracer, truth = self.trace("record", target, "-o", "-", *arguments)
        return tracer.folded(), truth

    def refusal(self, *arguments, status=1, **options):
        """Runs gilscope where it cannot work, and returns its complaint."""
        tracer = self.run(*arguments, status=status, **options)
        assert tracer.stdout == ""
        return tracer.complaint()
