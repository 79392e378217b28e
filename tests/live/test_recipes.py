"""Runs the commands of docs/recipes.md, as a shell would, with only their durations cut."""

import json
import os
import re
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from support import installed, services
from support.child import Child, wait_until
from support.outputs import only
from support.tracer import Gilscope

PAGE = (installed.ROOT / "docs/recipes.md").read_text()
RECIPES = {
    section.splitlines()[0]: re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    for section in PAGE.split("\n## ")[1:]
}
BLOCKING = ("/quote", 1, 0.2)
Shell = Callable[..., Child]


def test_every_recipe_is_run_below() -> None:
    blocks = {title: len(commands) for title, commands in RECIPES.items()}
    assert blocks == {
        "FastAPI": 2,
        "Celery": 1,
        "A rare spike, overnight": 2,
        "Before and after": 2,
        "CI": 1,
    }


@pytest.fixture
def shell(gilscope: Gilscope, spawn: Callable[..., Child], tmp_path: Path) -> Shell:
    """shell(commands, target) starts them in tmp_path. The test is root already."""
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / "sudo").symlink_to(installed.tool("env"))
    (programs / "gilscope").symlink_to(installed.BINARY)
    (programs / "python3").symlink_to(installed.python())

    def start(commands: str, target: Child | None = None) -> Child:
        variables = {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "PID": str(target.pid) if target else "",
        }
        brief = re.sub(r"-d \d+ ", "-d 1.5 ", commands)
        return spawn("bash", "-ec", brief, cwd=tmp_path, env=os.environ | variables)

    return start


@pytest.fixture(scope="module")
def fastapi(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Child]:
    installed.require_privileges()
    directory = tmp_path_factory.mktemp("fastapi")
    environment = services.Stopwatch(directory).environment(DATABASE=f"sqlite:///{directory}/db")

    def uvicorn(fd: int) -> list[str]:
        options = f"--fd {fd} --workers 2 --no-access-log --timeout-worker-healthcheck 60"
        return [installed.services("uvicorn"), "orders:app", *options.split()]

    with services.web_server(uvicorn, 2, env=environment) as server:
        yield server


def assert_finding(page: Path, kind: str, function: str) -> None:
    articles = re.findall(r"<article.*?</article>", page.read_text(), re.DOTALL)
    assert any(f". {kind}<" in each and f"<code>{function} (" in each for each in articles), page


def test_fastapi(shell: Shell, fastapi: Child, tmp_path: Path) -> None:
    why, stalls = RECIPES["FastAPI"]
    with services.clients(fastapi.port, BLOCKING):
        shell(why, fastapi).wait()
        assert "fetch_rate" in shell(stalls, fastapi).wait().stdout
    assert_finding(tmp_path / "fastapi.html", "loop-blocked", "fetch_rate")


def test_celery(shell: Shell, spawn: Callable[..., Child], tmp_path: Path) -> None:
    stopwatch, running, broker = services.Stopwatch(tmp_path), tmp_path / "running", tmp_path / "mq"
    site = services.install_package("bookshop", tmp_path)
    environment = stopwatch.environment(site, BROKER=broker, RUNNING=running)
    broker.mkdir()
    running.touch()
    code = "from bookshop.tasks import *; [export_catalogue.delay() for _ in range(3)]"
    spawn(installed.services(), "-c", code, env=environment).wait()
    options = "-A bookshop.tasks worker -P threads -c 3 --without-mingle --without-gossip"
    worker = spawn(installed.services("celery"), *options.split(), env=environment, cwd=tmp_path)
    stopwatch.wait_for("export_catalogue", 3)

    verdict = shell(only(RECIPES["Celery"]), worker).wait().stdout
    assert "cpu-bound-threads" in verdict and "export_catalogue" in verdict
    assert '<g class="own"><title>export_catalogue (' in (tmp_path / "blame.svg").read_text()


def test_a_rare_spike(shell: Shell, fastapi: Child, tmp_path: Path) -> None:
    night, morning = RECIPES["A rare spike, overnight"]
    log = tmp_path / "spikes.log"
    watcher = shell(f"exec {night}", fastapi)
    wait_until(lambda: log.exists() and "Tracing" in log.read_text(), "tracing to begin")
    services.fetch(fastapi.port, "/quote")
    wait_until(lambda: ".gilscope" in log.read_text(), "a saved spike")
    watcher.stop(signal.SIGINT)
    assert "fetch_rate" in log.read_text().rpartition(".gilscope")[2]

    shell(morning).wait()
    assert any("fetch_rate" in page.read_text() for page in tmp_path.glob("spikes/*.html"))


def test_before_and_after(shell: Shell, gilscope: Gilscope, fastapi: Child, tmp_path: Path) -> None:
    before, after = RECIPES["Before and after"]
    with services.clients(fastapi.port, BLOCKING):
        shell(before, fastapi).wait()
    with services.clients(fastapi.port, ("/quote?repaired=1", *BLOCKING[1:])):
        printed = shell(after, fastapi).wait().stdout
    assert re.search(r"went +loop-blocked in fetch_rate", printed)
    assert ">went<" in (tmp_path / "change.html").read_text()

    backwards = [tmp_path / "after.gilscope", tmp_path / "before.gilscope"]
    findings = json.loads(gilscope.run("diff", *backwards, "--json").stdout)["findings"]
    assert only(each for each in findings if each["kind"] == "loop-blocked")["status"] == "came"


LOAD_TEST = """
import asyncio, sys, time

async def handle():
    for _ in range(4):
        {wait}
        await asyncio.sleep(0.02)

asyncio.run(handle())
sys.exit({status})
"""


@pytest.mark.parametrize(
    ("wait", "own_status", "status"),
    [("time.sleep(0.1)", 0, 3), ("await asyncio.sleep(0.1)", 0, 0), ("time.sleep(0.1)", 7, 7)],
)
def test_ci(shell: Shell, tmp_path: Path, wait: str, own_status: int, status: int) -> None:
    (tmp_path / "load_test.py").write_text(LOAD_TEST.format(wait=wait, status=own_status))
    shell(only(RECIPES["CI"])).wait(status)
    if status:
        assert_finding(tmp_path / "report.html", "loop-blocked", "handle")
