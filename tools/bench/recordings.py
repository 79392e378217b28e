"""Trials on a recording: its size, the time to report it, and the error of its sampled stacks."""

import subprocess
import time
from collections import Counter
from pathlib import Path

from .child import TIMEOUT_SECONDS, BenchError
from .loads import Target
from .tracers import GILSCOPE, RECORDING_EXACT, Tool, tracing
from .trials import MB, Figures, median_ms

STOP_VIEWS = ("wall", "offcpu", "gil-wait", "lock-blame")
TIMER_VIEWS = ("cpu", "gil-blame", "gil-held")
LARGE_SHARE = 5


def report(directory: Path, *options: str) -> str:
    command = [str(GILSCOPE), "report", str(directory / "out.gilscope"), *options]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS
        ).stdout
    except subprocess.SubprocessError as error:
        raise BenchError(str(error)) from error


def recording(target: Target, tool: Tool, seconds: float) -> Figures:
    with tracing(tool, target.pid) as (tracer, directory):
        time.sleep(seconds)
        tracer.finish()

        def once() -> float:
            start = time.monotonic()
            report(directory)
            return time.monotonic() - start

        size = (directory / "out.gilscope").stat().st_size
        return {"MB on disk": size / MB, "ms to report": median_ms(once)["ms"]}


def shares(directory: Path, view: str) -> dict[str, float]:
    """Each stack's percentage of the view, summed over the threads."""
    weights: Counter[str] = Counter()
    for line in report(directory, "--view", view, "-o", "-").splitlines():
        stack, _, weight = line.rpartition(" ")
        weights[stack.partition(";")[2]] += int(weight)
    return {stack: 100 * weight / weights.total() for stack, weight in weights.items()}


def sampling_error(target: Target, tool: Tool, seconds: float) -> Figures:
    """`tool` and `--exact` run together, so that they see the same stops."""
    with (
        tracing(tool, target.pid) as (sampler, sampled_directory),
        tracing(RECORDING_EXACT, target.pid) as (walker, exact_directory),
    ):
        time.sleep(seconds)
        sampler.finish()
        walker.finish()

        def worst(views: tuple[str, ...]) -> float:
            pairs = [(shares(sampled_directory, v), shares(exact_directory, v)) for v in views]
            errors = [
                abs(sampled.get(stack, 0) - exact.get(stack, 0))
                for sampled, exact in pairs
                for stack in sampled | exact
                if max(sampled.get(stack, 0), exact.get(stack, 0)) >= LARGE_SHARE
            ]
            if not errors:
                raise walker.error("no stack is large enough to compare")
            return max(errors)

        return {"points, by stops": worst(STOP_VIEWS), "points, by timer": worst(TIMER_VIEWS)}
