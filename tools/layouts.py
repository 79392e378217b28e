#!/usr/bin/python3
"""Write src/python/layouts.inc from CPython's headers, or check it against them."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TABLE = ROOT / "src/python/layouts.inc"
BANNER = "/* Written by tools/layouts.py from CPython's headers. layout.c explains the cells. */"
FIRST_FREE_THREADED = 13

Build = tuple[int, int]  # the minor version, and 1 if free-threaded
Column = dict[str, str]


def run_probe(include: Path, defines: list[str]) -> Column:
    with tempfile.TemporaryDirectory() as directory:
        probe = f"{directory}/probe"
        includes = [f"-I{include / part}" for part in ("", "internal", "internal/mimalloc")]
        compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=gnu23"]
        source = str(ROOT / "tools/layouts.c")
        subprocess.run([*compiler, "-w", *includes, *defines, source, "-o", probe], check=True)
        output = subprocess.check_output([probe], text=True)
    return dict(line.split() for line in output.splitlines())


def measure(include: Path, build: Build) -> Column:
    defines = ["-DPy_GIL_DISABLED=1"] if build[1] else []
    column = run_probe(include, defines)
    for field, wide in run_probe(include, [*defines, "-DWIDE_MUTEX"]).items():
        if wide != column[field]:
            column[field] += f"+MUTEXES({(int(wide) - int(column[field])) // 8})"
    return {"event.minor": str(build[0]), "event.free_threaded": str(build[1]), **column}


def builds_of(include: Path) -> list[Build]:
    """One set of headers describes both flavours, unless it was configured as free-threaded."""
    version = re.search(r"PY_MINOR_VERSION\s+(\d+)", (include / "patchlevel.h").read_text())
    if not version:
        sys.exit(f"{include} is not CPython's include directory")
    minor = int(version[1])
    if "#define Py_GIL_DISABLED" in (include / "pyconfig.h").read_text():
        return [(minor, 1)]
    return [(minor, 0), (minor, 1)] if minor >= FIRST_FREE_THREADED else [(minor, 0)]


def read_table() -> dict[Build, Column]:
    text = TABLE.read_text() if TABLE.exists() else ""
    rows = [re.split(r",\s*", row) for row in re.findall(r"^ROW\((.*)\)$", text, re.MULTILINE)]
    fields, *cells = zip(*rows, strict=True) if rows else [()]
    columns = [
        {field: cell for field, cell in zip(fields, column, strict=True) if cell != "NONE"}
        for column in cells
    ]
    return {(int(c["event.minor"]), int(c["event.free_threaded"])): c for c in columns}


def write_table(table: dict[Build, Column]) -> None:
    first = ["event.minor", "event.free_threaded"]
    fields = first + sorted({field for column in table.values() for field in column} - set(first))
    columns = [fields]
    columns += [[table[build].get(field, "NONE") for field in fields] for build in sorted(table)]
    widths = [max(map(len, column)) + 2 for column in columns]
    lines = [BANNER]
    for row in zip(*columns, strict=True):
        cells = "".join(f"{cell},".ljust(width) for cell, width in zip(row, widths, strict=True))
        lines.append(f"ROW({cells.rstrip(', ')})")
    TABLE.write_text("\n".join(lines) + "\n")


def differences(stored: Column, measured: Column) -> list[str]:
    return [
        f"{field} is {measured.get(field, 'NONE')}, but the table has {stored.get(field, 'NONE')}"
        for field in sorted(stored.keys() | measured.keys())
        if stored.get(field) != measured.get(field)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="report differences, write nothing")
    parser.add_argument("includes", nargs="+", type=Path, help="directories that hold Python.h")
    arguments = parser.parse_args()
    table = read_table()
    status = 0
    for include in arguments.includes:
        for build in builds_of(include):
            column = measure(include, build)
            if not arguments.check:
                table[build] = column
                continue
            for difference in differences(table.get(build, {}), column):
                print(f"{include}{' (free-threaded)' * build[1]}: {difference}", file=sys.stderr)
                status = 1
    if not arguments.check:
        write_table(table)
    return status


if __name__ == "__main__":
    sys.exit(main())
