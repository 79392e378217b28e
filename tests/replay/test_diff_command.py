import json
from pathlib import Path

import pytest

from support.tracer import Gilscope

STALLS = Path(__file__).parent / "recordings/stalls.gilscope"


def test_a_recording_does_not_differ_from_itself(gilscope: Gilscope) -> None:
    diff = json.loads(gilscope.run("diff", STALLS, STALLS, "--json").stdout)
    verdict = json.loads(gilscope.run("report", STALLS, "--json").stdout)
    assert diff["schema"] == 1
    assert {(each["kind"], each["status"]) for each in diff["findings"]} == {
        (each["kind"], "stayed") for each in verdict["findings"]
    }
    assert all(each["before"] == each["after"] and each["within_error"] for each in diff["changes"])

    # every_event.py blocks its loop four times for 150 ms.
    blocked = {(each["function"], each["state"]): each["before"] for each in diff["changes"]}
    seconds = diff["before"]["duration_ns"] / 1e9
    assert blocked["block_loop", "sleep"] * seconds == pytest.approx(0.6, rel=0.02)

    text = gilscope.run("diff", STALLS, STALLS).stdout
    assert "within sampling error" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ([STALLS], 2, "needs two recordings"),
        ([STALLS, STALLS, STALLS], 2, "reads two recordings"),
        ([STALLS, STALLS, "-o", "x.svg"], 2, "end the name in .html"),
        ([STALLS, __file__, "-o", "x.html"], 1, __file__),
        (["absent.gilscope", STALLS], 1, "absent.gilscope"),
    ],
)
def test_refusals(
    gilscope: Gilscope, tmp_path: Path, arguments: list[object], status: int, complaint: str
) -> None:
    assert complaint in gilscope.refusal("diff", *arguments, status=status, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
