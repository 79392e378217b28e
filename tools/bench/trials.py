"""The ways to measure one tool on one running load. Each returns figures by name."""

import ctypes
import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median

from .child import BenchError
from .loads import WARM_UP_SECONDS, Load, Target
from .tracers import Tool, started, tracing

SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32
PROMISED_SWITCH_RATE = 100_000
MB = 1e6
# For a tracer to adapt its sampling of stacks to the load.
SETTLE_SECONDS = 0.6

Figures = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """Rows that name the same trial share its runs."""

    method: Callable[[Target, Tool, float], Figures]
    load: Load
    tool: Tool
    seconds: float = 0


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """Through a descriptor, so that they go off however the benchmark ends."""
    run_time = ctypes.c_uint32(0)
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(
        SYS_BPF[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(run_time), 4
    )
    if descriptor < 0:
        raise BenchError(f"BPF_ENABLE_STATS: {os.strerror(ctypes.get_errno())}")
    try:
        yield
    finally:
        os.close(descriptor)


def bpf_time(target: Target, tool: Tool, seconds: float) -> Figures:
    with bpf_statistics(), tracing(tool, target.pid) as (tracer, _):

        def totals() -> tuple[int, int]:
            return target.progress().switches, tracer.proc_sum("fdinfo/*", "run_time_ns")

        time.sleep(SETTLE_SECONDS)
        first = totals()
        time.sleep(seconds)
        switches, run_ns = (after - before for before, after in zip(first, totals(), strict=True))
        if run_ns <= 0 or not switches:
            raise tracer.error("no BPF time or no switches")
    return {"ns a switch": run_ns / switches}


def all_cpu(target: Target, tool: Tool, seconds: float) -> Figures:
    """The tool's own CPU time and that of its BPF programs, once it is tracing."""
    with bpf_statistics(), tracing(tool, target.pid, seconds + 1) as (tracer, _):

        def cpu_seconds() -> float:
            return tracer.cpu_seconds() + tracer.proc_sum("fdinfo/*", "run_time_ns") / 1e9

        time.sleep(SETTLE_SECONDS)
        start, first = time.monotonic(), cpu_seconds()
        time.sleep(seconds)
        share = (cpu_seconds() - first) / (time.monotonic() - start)
        if tracer.has_exited():
            raise tracer.error("exited early")
    return {"% of a core, with BPF": 100 * share}


def whole_run(target: Target, tool: Tool, seconds: float) -> Figures:
    with tracing(tool, target.pid, seconds) as (tracer, _directory):
        if tool.ends_itself:
            seconds -= 2 * WARM_UP_SECONDS
        time.sleep(WARM_UP_SECONDS)
        start, cpu_seconds = time.monotonic(), tracer.cpu_seconds()
        _, switches = target.rates(seconds)
        share = (tracer.cpu_seconds() - cpu_seconds) / (time.monotonic() - start)
        map_bytes = tracer.proc_sum("fdinfo/*", "memlock")
        tracer.finish(interrupt=not tool.ends_itself)
        losses = re.findall(r"Lost: \w+ (\d+)", tracer.output())
    figures = {
        "switches a second": switches,
        "% of a core": 100 * share,
        "ms of CPU": 1000 * tracer.total_cpu_seconds,
        "MB resident": tracer.peak_resident_bytes / MB,
        "MB in the kernel": map_bytes / MB,
    }
    if switches >= PROMISED_SWITCH_RATE:  # a slower run would prove nothing
        figures["events lost"] = sum(map(int, losses))
    return figures


def without_and_with(
    target: Target, tool: Tool, seconds: float, rate: Callable[[float], float]
) -> tuple[float, float]:
    """The untraced rate is taken on both sides of the run, which cancels a steady drift."""
    before = rate(seconds / 2)
    with tracing(tool, target.pid) as (tracer, _directory):
        time.sleep(SETTLE_SECONDS)
        traced = rate(seconds)
        tracer.finish()
        # A probe on a function that the compiler inlined misses its calls, and costs nothing.
        calls = re.findall(r"@(?:takes|drops): (\d+)", tracer.output())
        if any(int(count) < traced * seconds / 2 for count in calls):
            raise tracer.error("a probe missed most calls")
    time.sleep(WARM_UP_SECONDS)
    after = rate(seconds / 2)
    if not (before and traced and after):
        raise target.worker.error("the load made no progress")
    return (before + after) / 2, traced


def throughput(target: Target, tool: Tool, seconds: float) -> Figures:
    untraced, traced = without_and_with(target, tool, seconds, lambda s: target.rates(s)[0])
    return {
        "% of throughput": 100 * (1 - traced / untraced),
        "ns a release": 1e9 / traced - 1e9 / untraced,
    }


def switch_delay(target: Target, tool: Tool, seconds: float) -> Figures:
    """For a load that does nothing but switch, on one CPU."""
    untraced, traced = without_and_with(target, tool, seconds, lambda s: target.rates(s)[1])
    return {"ns added to a switch": 1e9 / traced - 1e9 / untraced}


def median_ms(once: Callable[[], float]) -> Figures:
    return {"ms": 1000 * median(once() for _ in range(3))}


def time_to_trace(target: Target, tool: Tool, seconds: float) -> Figures:
    def once() -> float:
        with tracing(tool, target.pid) as (tracer, _):
            return time.monotonic() - tracer.started

    return median_ms(once)


def time_to_exit(target: Target, tool: Tool, seconds: float) -> Figures:
    def once() -> float:
        with started(tool, target.pid) as (tracer, _):
            tracer.finish(interrupt=False)
            return time.monotonic() - tracer.started

    return median_ms(once)
