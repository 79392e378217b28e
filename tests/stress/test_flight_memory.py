"""Ten minutes, or GILSCOPE_SOAK_SECONDS, of `stalls --save` on an ever-changing server."""

import json
import os
import time

from usage import cpu_seconds, descriptors, memory_mib

SECONDS = float(os.environ.get("GILSCOPE_SOAK_SECONDS", 600))
READINGS = 10
KEEP_BYTES = 2_000_000


def test_flight_recorder_memory_is_flat(gilscope, workload, tmp_path, figures):
    target = workload("recycling_server.py")
    tracer = gilscope.start("stalls", target, "--json", "--save", tmp_path, "--keep", KEEP_BYTES)
    target.get_going()
    heap_mib, open_files = [], []
    for _ in range(READINGS):
        time.sleep(SECONDS / READINGS)
        heap_mib.append(round(memory_mib(tracer, "RssAnon"), 1))
        open_files.append(descriptors(tracer))
    peak_mib = memory_mib(tracer)
    figures(f"heap_mib={heap_mib}", peak_mib=peak_mib, cpu_s=cpu_seconds(tracer))
    entries = map(json.loads, tracer.stop().stdout.splitlines())
    saved = [entry["recording"] for entry in entries if entry["type"] == "stall"]
    kept = sorted(tmp_path.iterdir())
    figures(stalls=len(saved), files=len(set(saved)), kept=len(kept))

    assert peak_mib < 64
    assert heap_mib[-1] - heap_mib[READINGS // 2 - 1] < 2
    assert open_files[-1] - open_files[READINGS // 2 - 1] < 10
    assert len(saved) > SECONDS / 2
    assert sum(file.stat().st_size for file in kept) <= KEEP_BYTES
    assert str(kept[-1]) == saved[-1]
    findings = json.loads(gilscope.run("report", kept[-1], "--json").stdout)["findings"]
    assert "work" in {finding["function"] for finding in findings}
