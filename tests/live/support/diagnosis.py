"""Parses `why --json`."""

import json

from .outputs import only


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
        # A busy test machine adds a true cpu-starved finding to any other.
        self.gil_findings = [each for each in self.findings if each["kind"] != "cpu-starved"]

    def finding(self, kind):
        return only(each for each in self.findings if each["kind"] == kind)

    def culprits(self):
        """The function that each kind of GIL finding names."""
        return {each["kind"]: each["function"] for each in self.gil_findings}


def assert_one_screen(text):
    lines = text.splitlines()
    assert len(lines) <= 70 and max(map(len, lines)) <= 80, text
