import json
import shutil
from collections.abc import Callable
from pathlib import Path

from pytest import approx

from support import installed
from support.child import Workload
from support.tracer import Gilscope


def test_functions_are_matched_after_a_move_and_an_upgrade(
    gilscope: Gilscope, workload: Callable[..., Workload], tmp_path: Path
) -> None:
    runs = {"before": ("debian", 600, 200), "after": ("3.13", 100, 200)}
    truths = {}
    for number, (run, (python, *milliseconds)) in enumerate(runs.items()):
        release = tmp_path / f"release-{number}"
        release.mkdir()
        shutil.copy(installed.WORKLOADS / "protocol.py", release)
        script = release / "two_jobs.py"
        script.write_text("\n" * 10 * number + (installed.WORKLOADS / script.name).read_text())
        target = workload(script, *milliseconds, python=installed.python(python))
        _, truths[run] = gilscope.trace("why", target, "-o", tmp_path / f"{run}.gilscope")

    recordings = [tmp_path / f"{run}.gilscope" for run in runs]
    diff = json.loads(gilscope.run("diff", *recordings, "--json").stdout)
    for function in ["render", "index"]:
        (change,) = (
            each
            for each in diff["changes"]
            if (each["function"], each["state"]) == (function, "on_cpu")
        )
        assert change["file"] == str(script)
        truth = {run: truths[run][function] / diff[run]["duration_ns"] for run in runs}
        assert {run: change[run] for run in runs} == approx(truth, abs=change["error"])
        assert all(change[run] > 0 for run in runs)
