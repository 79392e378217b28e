"""Reasons, resources and wakers depend on system call numbers and on the kernel's structures."""

import json
from typing import Any


def test_reasons_and_resources(gilscope: Any, workload: Any, tmp_path: Any) -> None:
    target = workload("every_sleep.py", tmp_path)
    target.wait_idle()
    tracer, _ = gilscope.trace("why", target, "--json", "--no-follow", "-d", "600")
    rows = json.loads(tracer.stdout)["time"]
    for function, expected in target.facts["expected"].items():
        longest = next(row for row in rows if row["function"] == function)
        assert [longest["reason"], longest["resource"]] == expected, longest
