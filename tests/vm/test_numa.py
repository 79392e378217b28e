"""NUMA balancing makes pages inaccessible until their next use, and BPF cannot take the fault."""

import re
from pathlib import Path

import pytest

from support.child import wait_until
from support.outputs import Folded

BALANCING = Path("/proc/sys/kernel/numa_balancing")
DEPTH = 20


@pytest.fixture
def balancing():
    BALANCING.write_text("1")
    yield
    BALANCING.write_text("0")


def protected_pages():
    return int(re.search(r"numa_pte_updates (\d+)", Path("/proc/vmstat").read_text())[1])


def is_whole(stack):
    functions = [frame.split(" (")[0] for frame in stack]
    was_cut = stack[1].startswith("[") or "[unknown code]" in stack
    return functions.count("descend") == DEPTH + 1 and "Thread.run" in functions and not was_cut


@pytest.mark.guests("6.1", "6.12")
def test_stacks_are_whole_on_pages_that_bpf_cannot_read(gilscope, workload, balancing):
    before = protected_pages()
    target = workload("cold_callers.py", DEPTH)
    wait_until(lambda: protected_pages() > before + 500, "balancing to protect pages")
    for flags in [], ["--native"]:
        folded = gilscope.run("record", target, "-d", 1, "-o", "-", *flags).folded()
        spinning = Folded({stack: us for stack, us in folded.items() if "spinner" in stack[0]})
        broken = Folded({stack: us for stack, us in spinning.items() if not is_whole(stack)})
        assert broken.total() < 0.02 * spinning.total(), "\n".join(map(";".join, broken))
