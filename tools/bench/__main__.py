"""Measures gilscope beside its peers, and prints Markdown tables. Needs root."""

import argparse
import fnmatch
import os
import re
import signal
import sys
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from .accuracy import QUESTIONS, Question, percent_error
from .child import BenchError
from .loads import ROOT, running
from .rows import FRAMEWORKS, HEADLINE, OTHERS, ROWS, Row
from .tables import Errors, Round, accuracy_table, cost_table, hardware, is_decided

WINDOWS_A_ROUND = 8
GROUPS = {
    "headline": [row.name for row in HEADLINE],
    "frameworks": [row.name for row in FRAMEWORKS],
    "others": [row.name for row in OTHERS],
    "accuracy": [question.name for question in QUESTIONS],
}
PAGES = [ROOT / "docs/performance.md", ROOT / "docs/benchmarks.md"]


class Run:
    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self.errors: Errors = {}
        self.has_failed = False

    @contextmanager
    def surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except (BenchError, OSError) as error:
            self.has_failed = True
            print(f"bench: {error}", file=sys.stderr)

    def measure_costs(self, rows: Sequence[Row], passes: int, backwards: bool) -> None:
        """The tools take turns on one fresh copy of each load, in alternating order."""
        trials = list(dict.fromkeys(trial for row in rows for trial in row.trials))
        rounds: list[Round] = [{} for _ in range(passes)]
        self.rounds += rounds
        for load in dict.fromkeys(trial.load for trial in trials):
            turns = [trial for trial in trials if trial.load == load]
            with self.surviving_failure(), running(load) as target:
                for index, figures in enumerate(rounds, backwards):
                    for trial in reversed(turns) if index % 2 else turns:
                        with self.surviving_failure():
                            figures[trial] = trial.method(target, trial.tool, trial.seconds)

    def measure_round(self, rows: Sequence[Row], index: int) -> None:
        is_odd = bool(index % 2)
        once = [row for row in rows if not (row.alternates or (row.is_slow and is_odd))]
        self.measure_costs(once, 1, backwards=is_odd)
        alternating = [row for row in rows if row.alternates]
        undecided = [row for row in alternating if not (index and is_decided(row, self.rounds))]
        self.measure_costs(undecided, WINDOWS_A_ROUND, backwards=False)

    def tables(self, rows: Sequence[Row], names: Container[str]) -> str:
        costs = [row for row in rows if row.name in names]
        questions = [question for question in QUESTIONS if question.name in names]
        return (f"\n{cost_table(costs, self.rounds)}" if costs else "") + (
            f"\n{accuracy_table(questions, self.errors)}" if questions else ""
        )

    def measure_errors(self, questions: Sequence[Question]) -> None:
        for question in questions:
            for tool, method in question.methods.items():
                with self.surviving_failure():
                    error = percent_error(question, method)
                    self.errors.setdefault((question.name, tool), []).append(error)


def parse_options() -> argparse.Namespace:
    names = [name for group in GROUPS.values() for name in group]
    parser = argparse.ArgumentParser(
        "bench", description=__doc__, epilog=f"rows: {' '.join(names)}"
    )
    parser.add_argument(
        "rows", nargs="*", default=list(GROUPS), help=f"names, patterns, or {', '.join(GROUPS)}"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--stretch", type=int, default=1, help="lengthen each cost window")
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/")
    options = parser.parse_args()
    options.names = set()
    for wanted in options.rows:
        found = GROUPS.get(wanted) or fnmatch.filter(names, wanted)
        if not found:
            parser.error(f"no row is called {wanted}; there are: {' '.join(names)}")
        options.names.update(found)
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if not 1 <= options.stretch <= 20:
        parser.error("--stretch must be from 1 to 20")
    if options.write and not set(options.rows) <= set(GROUPS):
        parser.error(f"--write replaces whole tables, so it takes only {', '.join(GROUPS)}")
    if os.geteuid():
        parser.error("tracing needs root")
    return options


def write_table(group: str, text: str) -> None:
    place = re.compile(f"(?<=<!-- begin {group} -->\n).*(?=<!-- end {group} -->)", re.S)
    for page in PAGES:
        page.write_text(place.sub(lambda _: f"\n{text}\n", page.read_text()))


def main() -> int:
    options = parse_options()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))  # unwinds, ending children
    rows = [row.stretched(options.stretch) for row in ROWS if row.name in options.names]
    questions = [question for question in QUESTIONS if question.name in options.names]

    run, start, load_average = Run(), time.monotonic(), os.getloadavg()[0]
    for index in range(options.rounds):
        run.measure_round(rows, index)
        run.measure_errors([] if index % 2 else questions)
        elapsed = time.monotonic() - start
        print(f"bench: round {index + 1} of {options.rounds} at {elapsed:.0f} s", file=sys.stderr)

    def results(selection: str, names: Container[str]) -> str:
        command = f"make bench ROWS='{selection}' ROUNDS={options.rounds} STRETCH={options.stretch}"
        heading = f"{hardware()}\n`{command}`, begun at a load average of {load_average:.1f}.\n"
        return heading + run.tables(rows, names)

    print(results(" ".join(options.rows), options.names), end="")
    if options.write and run.has_failed:
        print("bench: a measurement failed, so the docs are unchanged", file=sys.stderr)
    elif options.write:
        for group in options.rows:
            write_table(group, results(group, GROUPS[group]))
    return int(run.has_failed)


sys.exit(main())
