"""Parses `why --json`."""

import json

from .outputs import only

# For troubles that exist only while two threads run at once, as they may not on a busy machine.
# With autogroups, a nice value counts only within its session.
FIRST_IN_LINE = ["sh", "-c", 'echo -20 >/proc/self/autogroup; exec nice -n -20 "$@"', "sh"]


class Diagnosis(dict):
    """Parsing checks what must hold in every diagnosis."""

    def __init__(self, tracer):
        super().__init__(json.loads(only(tracer.stdout.splitlines())))
        assert self["schema"] == 1
        self.window_ns = self["end_ns"] - self["start_ns"]
        self.findings = self["findings"]
        costs = [finding["cost_ns"] for finding in self.findings]
        assert costs == sorted(costs, reverse=True)
        assert all(each["advice"] and each["evidence"] for each in self.findings)
        assert sum(each["ns"] for each in self["time"]) == sum(
            each["wall_ns"] for each in self["processes"]
        )
        # A busy test machine adds a true cpu-starved finding to any other.
        self.gil_findings = [each for each in self.findings if each["kind"] != "cpu-starved"]

    def finding(self, kind):
        return only(each for each in self.findings if each["kind"] == kind)

    def culprits(self):
        """The function that each kind of GIL finding names."""
        return {each["kind"]: each["function"] for each in self.gil_findings}

    def named(self):
        """The kind and function of each finding that is the code's own."""
        return {(each["kind"], each["function"]) for each in self.gil_findings}

    def cost_ns(self, *kinds, function=None):
        """Summed over the processes."""
        return sum(
            each["cost_ns"]
            for each in self.findings
            if each["kind"] in kinds and function in (None, each["function"])
        )

    def queueing_ns(self, *kinds):
        """Those kinds, and waiting for a CPU, which a thread's clocks cannot tell from them."""
        queued_ns = sum(each["run_queue_ns"] for each in self["processes"])
        return self.cost_ns(*kinds) + max(self.cost_ns("cpu-starved"), queued_ns)

    def working(self, *states):
        """The entries of `time` that are work, by default on CPU or asleep."""
        states = states or ("on_cpu", "sleep")
        return [each for each in self["time"] if not each["idle"] and each["state"] in states]


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 80 and max(map(len, lines)) <= 80, text
