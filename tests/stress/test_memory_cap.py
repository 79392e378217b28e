"""Every long-running command against a target that never repeats a function or a process."""

import os

import pytest
from usage import memory_mib

CAP_MIB = 128
ROUNDS = int(os.environ.get("GILSCOPE_CAP_ROUNDS", 100))


@pytest.mark.parametrize("load", [("exec", 20), ("exec", 1000), ("fork", 20)], ids=str)
def test_memory_stays_under_the_cap(gilscope, workload, tmp_path, figures, load):
    target = workload("endless_code.py", *load)
    files = [
        tmp_path / name for name in ["a.folded", "a.json.gz", "a.pb.gz", "a.html", "a.gilscope"]
    ]
    commands = {
        "hist": [],
        "export": ["--textfile", tmp_path / "a.prom"],
        "why": ["-d", 10_000],
        "stalls": ["--save", tmp_path],
        "record": [word for file in files for word in ["-o", file]],
    }
    tracers = {name: gilscope.start(name, target, "-f", *words) for name, words in commands.items()}
    for _ in range(ROUNDS):
        target.send(500)
        target.truth()
    figures("running", **{name: memory_mib(tracer) for name, tracer in tracers.items()})
    peaks_mib = {name: tracer.stop_for_peak_mib() for name, tracer in tracers.items()}
    figures("peak", **peaks_mib)

    assert all(file.stat().st_size for file in files)
    assert max(peaks_mib.values()) < CAP_MIB
