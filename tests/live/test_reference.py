"""The man page and the completions, as the package has them, in the real man, bash and zsh."""

import re

import pytest
from test_top import terminal  # noqa: F401

from support import installed
from support.shipped import built, output

SHARE = "deb/debian/gilscope/usr/share"
COMMANDS = ["why", "top", "hist", "record", "report", "diff", "stalls", "dump", "export"]
SHELLS = {
    "bash": (
        "--norc",
        "source /usr/share/bash-completion/bash_completion; "
        "BASH_COMPLETION_USER_DIR=$share/bash-completion",
    ),
    "zsh": ("-f", "fpath=($share/zsh/vendor-completions $fpath); autoload compinit; compinit -uD"),
}


def options_in(text):
    return set(re.findall(r"(?<![\w-])(-[A-Za-z]\b|--[a-z][a-z-]*)", text))


def section(text, start, end):
    return re.search(f"{start}(.*?){end}", text, re.S)[1]


@pytest.fixture(scope="module")
def manual():
    environment = {"MANPATH": built(f"{SHARE}/man"), "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    return output(installed.tool("man"), "--warnings=w", "gilscope", env=environment)


def test_the_manual_has_every_command_and_the_version(manual):
    overview = output(installed.BINARY, "--help")
    assert re.findall(r"^  (\w+)  ", overview, re.M) == COMMANDS
    assert re.findall(r"^   gilscope (\w+) ", manual, re.M) == COMMANDS
    version = output(installed.BINARY, "--version")
    assert re.fullmatch(r"gilscope \d+\.\d+\.\d+\n", version)
    assert version.strip() in manual


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_and_example_of_the_help_is_passed_on(manual, command):
    text, examples = output(installed.BINARY, command, "--help").split("Examples:\n")
    options = options_in(" ".join(re.findall(r"^ {2,6}((?:-\w, )?--[\w-]+)", text, re.M)))
    assert "--help" in options
    assert ({"-p", "--pid", "--name"} <= options) == (command not in ("report", "diff"))

    page = section(manual, f"\n   gilscope {command} ", r"\n(   )?\w")
    assert options <= options_in(page + section(manual, "\nOPTIONS", "\nCOMMANDS"))
    assert examples.split() == page.split("Examples:")[1].split() != []
    bash = built("reference/gilscope.bash").read_text()
    assert options == options_in(section(bash, rf"\[{command}\]='", "'"))
    zsh = section(built("reference/gilscope.zsh").read_text(), rf"\t{command}\)", ";;")
    assert options == set(re.findall(r"'\*(-[\w-]+)", zsh))


@pytest.mark.parametrize("option", ["--view", "--format", "--fail-on"])
def test_the_values_offered_are_those_that_why_asks_for(gilscope, option):
    complaint = gilscope.refusal("why", option, "wrong", "-o", "-", "--", "true", status=2)
    offered = section(built("reference/gilscope.bash").read_text(), rf"\[why{option}\]='", "'")
    assert offered.split() == re.split(",? or |, ", section(complaint, ": use ", ";"))


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(terminal, spawn, tmp_path, shell):  # noqa: F811
    pid = str(spawn("cat").pid)
    (tmp_path / "a profile.folded").touch()
    (tmp_path / "a-group").mkdir()
    (tmp_path / "a-group.txt").touch()
    cases = {
        "rec\t": "record",
        "--run\t": "--run-queue",
        "-p 1 --onc\t": "-p 1 --oncpu",
        "hist 1 --js\t": "hist 1 --json",
        "record --nat\t": "record --native",
        "why --nat\t": "why --nat",
        "record --view gil-b\t": "record --view gil-blame",
        "record --view=off\t": "record --view=offcpu",
        "record --format pp\t": "record --format pprof",
        "record -o x -o a\\ p\t": "record -o x -o a profile.folded",
        "export --textfile=a\\ p\t": "export --textfile=a profile.folded",
        "stalls --min a\\ p\t": "stalls --min a p",
        "report a\\ p\t": "report a profile.folded",
        "report x --js\t": "report x --json",
        "diff x a\\ p\t": "diff x a profile.folded",
        "why --fail-on gc,loop\t": "why --fail-on gc,loop-blocked",
        "stalls --save a-g\t": "stalls --save a-group",
        "top -c a-g\t": "top -c a-group",
        "hist -c \t": "hist -c /sys/fs/cgroup",
        "why -- sha256s\t": "why -- sha256sum",
        "-- cat a\\ p\t": "-- cat a profile.folded",
    }
    flag, setup = SHELLS[shell]
    installed.require("/usr/share/bash-completion")
    (tmp_path / "setup").write_text(
        f'share={built(SHARE)}; {setup}\ngilscope() {{ echo "ran $*"; }}\nPS1=ready:\n'
    )
    terminal.press(f"cd {tmp_path}; HOME=$PWD exec {installed.tool(shell)} {flag}", "Enter")
    terminal.press("source ./setup", "Enter")
    terminal.wait_for("^ready:")
    for typed, completed in cases.items():
        terminal.tmux("send-keys", "-l", f"gilscope {typed}\n")
        terminal.wait_for(rf"^ran {re.escape(completed)}[/,]?\n+ready:\s*\Z")

    # Pids are offered after a comma too. Two tabs list them, or fill in the only one.
    terminal.tmux("send-keys", "-l", f"clear\ngilscope why -p 1,{pid[:-1]}\t\t")
    terminal.wait_for(rf"why -p 1,(.*\n)*.*\b{pid}\b")
