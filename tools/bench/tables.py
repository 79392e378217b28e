"""Turns the rounds' figures into verdicts and Markdown."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from .accuracy import TOOLS, Question
from .loads import DEBIAN, PYTHON_315
from .recordings import recording, sampling_error
from .rows import Row
from .tracers import GILSCOPE, PY_SPY
from .trials import Figures, Trial, whole_run

Round = dict[Trial, Figures]
Errors = dict[tuple[str, str], list[float]]  # by question and tool

FEWEST_ROUNDS = 3
UNDECIDED = "within noise"


def spread(values: Sequence[float]) -> tuple[float, float]:
    """The sign test's 90% interval for the median. Up to seven values, that is their range."""
    count, trimmed = len(values), 0
    while sum(math.comb(count, below) for below in range(trimmed + 2)) <= 0.05 * 2**count:
        trimmed += 1
    return sorted(values)[trimmed], sorted(values)[-1 - trimmed]


def verdict(values: Sequence[float], limit: float) -> str:
    if limit == 0:
        return "**missed**" if any(values) else "met"
    low, high = spread(values)
    if len(values) < FEWEST_ROUNDS:
        return f"{'under' if median(values) <= limit else '**over**'}, too few rounds"
    if limit < low <= high < math.inf:
        return "**missed**"
    return "met" if high <= limit and high - low <= limit else UNDECIDED


def number(value: float) -> str:
    if value == math.inf:
        return "∞"
    return f"{value:,.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 10 else 2}f}"


def summary(values: Sequence[float], unit: str = "") -> str:
    low, high = spread(values)
    return number(median(values)) + unit + f" ({number(low)} to {number(high)})" * (low < high)


def load_title(trial: Trial) -> str:
    has_length = trial.method in (whole_run, recording, sampling_error)
    return trial.load.title + f", {trial.seconds:g} s" * has_length


def measured(row: Row, rounds: Sequence[Round]) -> tuple[list[float], list[float]]:
    """Our figure and the sum of the others', from each round that has them all."""
    paired = [
        [figures[trial][row.figure] for trial in row.trials]
        for figures in rounds
        if all(row.figure in figures.get(trial, {}) for trial in row.trials)
    ]
    return [each[0] for each in paired], [sum(each[1:]) for each in paired]


def judged(row: Row, rounds: Sequence[Round]) -> list[float]:
    """What the target is set on. If a peer's cost vanishes in the noise, there is no ratio."""
    ours, theirs = measured(row, rounds)
    if not row.others:
        return ours
    return [a / b if b > 0 else math.inf for a, b in zip(ours, theirs, strict=True)]


def is_decided(row: Row, rounds: Sequence[Round]) -> bool:
    values = judged(row, rounds)
    return not values or row.limit is None or verdict(values, row.limit) != UNDECIDED


def cost_cells(row: Row, rounds: Sequence[Round]) -> list[str]:
    ours, theirs = measured(row, rounds)
    target = "" if row.limit is None else f"≤ {row.limit:g}{'x' * bool(row.others)}"
    cells = [row.name, f"{row.ours.tool.title}, {load_title(row.ours)}", row.figure]
    if not ours:
        return [*cells, "", "", "", target, "**not measured**"]
    values, comparison = judged(row, rounds), ["", ""]
    if row.others:
        titles = (t.tool.title if t.tool != row.ours.tool else load_title(t) for t in row.others)
        comparison = [f"{' + '.join(titles)}: {summary(theirs)}", summary(values, "x")]
    result = "" if row.limit is None else verdict(values, row.limit)
    if row.alternates:
        cells[1] += f", {len(ours)} windows"
    return [*cells, summary(ours), *comparison, target, result]


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *lines])


def cost_table(rows: Sequence[Row], rounds: Sequence[Round]) -> str:
    header = ["Row", "Command and load", "Unit", "gilscope", "Against", "Ratio", "Target", "Result"]
    return table(header, (cost_cells(row, rounds) for row in rows))


def accuracy_table(questions: Sequence[Question], errors: Errors) -> str:
    def cell(question: Question, tool: str) -> str:
        if tool not in question.methods:
            return "cannot"
        values = errors.get((question.name, tool))
        return summary(values, "%") if values else "**not measured**"

    lines = ([q.name, q.title, *(cell(q, tool) for tool in TOOLS)] for q in questions)
    return table(["Row", "Error in", *TOOLS], lines)


def version(*command: object) -> str:
    try:
        return subprocess.check_output(
            [str(word) for word in command], text=True, timeout=10
        ).strip()
    except (OSError, subprocess.SubprocessError):
        return f"no {command[0]}"


def hardware() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    model = [*re.findall(r"model name\s*: (.*)", processor), platform.machine()][0]
    kind = "virtual CPUs" if " hypervisor" in processor else "CPUs"
    versions = [
        version(GILSCOPE, "--version"),
        version("dpkg-query", "-Wf", "libbpf-tools ${source:Upstream-Version}", "libbpf-tools"),
        version("bpftrace", "--version"),
        version(PY_SPY, "--version"),
        f"`profiling.sampling` of {version(PYTHON_315, '--version')}",
    ]
    return (
        f"{model}, {len(os.sched_getaffinity(0))} {kind}, Linux {platform.release()}. "
        f"Loads run on Debian's {version(DEBIAN, '--version')} unless they name another.\n"
        f"{', '.join(versions)}."
    )
