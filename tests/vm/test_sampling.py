"""Before Linux 6.16, stops are sampled from fexit/schedule."""

import re

import pytest

from support.outputs import only


@pytest.mark.guests("6.1", "6.12")
def test_short_stops_are_sampled_and_a_long_one_is_whole(gilscope, workload):
    target = workload("short_stops.py", 4)
    tracer, truth = gilscope.trace("record", target, "--view", "offcpu", "--kernel", "-o", "-")
    folded = tracer.folded().matching("client", "run_job")
    assert "were sampled" in tracer.stderr
    # A thread that is rescheduled inside schedule() while its emulated CPU is paused looks lost.
    assert sum(map(int, re.findall(r"Lost: stacks (\d+)", tracer.stderr))) < 5
    assert folded.weight("quick", "pipe_read") > folded.weight("slow", "pipe_read") > 0
    stack, slept_us = only(folded.matching("rare", "[sleep]").items())
    assert 15_000 < slept_us <= truth["client"]["rare_ns"] / 1000
    assert not [frame for frame in stack if "bpf" in frame]
