"""The tracer's memory stops growing, whatever the target does. tests/stress has longer runs."""

import gzip
import json

from pytest import approx

from support.outputs import Folded

CAP_MIB = 128


def test_record_writes_its_files_at_the_cap(gilscope, workload, tmp_path):
    """The names alone come to 160 MB."""
    target = workload("endless_code.py", "exec", 2000)
    folded, timeline = tmp_path / "run.folded", tmp_path / "run.json.gz"
    tracer = gilscope.start("record", target, "-o", folded, "-o", timeline)
    target.send(8000)
    target.truth()

    assert tracer.stop_for_peak_mib() < CAP_MIB
    assert "stacks past limit" in tracer.stderr.replace("_", " ")
    stacks = Folded.parse(folded.read_text())
    assert stacks.share("[past memory limit]") > 0.3
    assert stacks.weight("run_new_chain", "[sleep]") > 0
    meta = json.loads(gzip.decompress(timeline.read_bytes()))["meta"]
    assert stacks.total() / 1000 == approx(
        meta["profilingEndTime"] - meta["profilingStartTime"], rel=0.01
    )
