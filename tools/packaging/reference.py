"""usage: reference.py BINARY TEMPLATE

Fills in the man page or a completion script from the binary's own --help, the one place where
commands and options are described.
"""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r" +(?:(-\w), )?(--[\w-]*)(?:[= ](\S+(?: \[\S+)?))? +(\S.*)")
CHOICES = re.compile(r"(?:[\w-]+, )+[\w-]+ or [\w-]+")
# How zsh completes each kind of value. gilscope.bash.in knows the same kinds.
ZSH_ACTIONS = {
    "PID": "_sequence _gilscope_pids",
    "CGROUP": "_gilscope_cgroups",
    "FILE": "_files",
    "DIR": "_files -/",
}


@dataclass(frozen=True)
class Option:
    heading: str
    short: str
    long: str
    value: str
    text: str

    @property
    def names(self) -> list[str]:
        return [name for name in (self.short, self.long) if name]

    @property
    def kind(self) -> str:
        return self.value.partition("[")[0]

    @property
    def choices(self) -> list[str]:
        """The words of a description that starts like `a, b (remark) or c`."""
        listed = CHOICES.match(re.sub(r" \(.*?\)", "", self.text))
        return re.split(", | or ", listed[0]) if listed and self.value else []


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    description: str
    options: list[Option]
    examples: list[str]

    @property
    def flags(self) -> list[Option]:
        return [option for option in self.options if option.long != "--"]

    @property
    def traces(self) -> bool:
        """A command that takes no target takes files."""
        return self.flags != self.options


def ask(binary: str, *arguments: str) -> str:
    unwrapped = {"ARGP_HELP_FMT": "rmargin=1000,no-dup-args-note"}
    return subprocess.check_output([binary, *arguments], env=unwrapped, text=True)


def read_command(binary: str, name: str, summary: str) -> Command:
    body, examples = ask(binary, name, "--help").split("\nExamples:\n")
    usage, description, *lines = body.splitlines()
    heading, options = "", []
    for line in filter(str.strip, lines):
        if match := OPTION.fullmatch(line):
            options.append(Option(heading, *match.groups("")))
        elif line.endswith(":"):
            heading = line.strip()
        else:
            sys.exit(f"reference.py: cannot read this line of `gilscope {name} --help`: {line}")
    usage = usage.removeprefix("Usage: ")
    return Command(name, summary, usage, description, options, examples.splitlines())


def roff(text: str) -> str:
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escaped)
    return r"\&" + text


def man_options(options: list[Option]) -> Iterator[str]:
    heading = ""
    for option in options:
        if option.heading != heading:
            heading = option.heading
            yield f".PP\n{roff(heading)}"
        names = ", ".join(rf"\fB{roff(name)}\fR" for name in option.names)
        value = rf" \fI{roff(option.value)}\fR" if option.value else ""
        yield f".TP\n{names}{value}\n{roff(option.text)}"


def man_command(command: Command, shared: list[Option]) -> Iterator[str]:
    yield f".SS {roff(command.usage)}\n{roff(command.description)}"
    yield from man_options([option for option in command.options if option not in shared])
    yield ".PP\nExamples:"
    for example in command.examples:
        line, _, remark = example.strip().partition("  ")
        yield f".TP\n.B {roff(line)}\n{roff(remark.strip())}"


def bash_command(command: Command) -> Iterator[str]:
    names = " ".join(name for option in command.options for name in option.names)
    yield f"\t\t[{command.name}]='{names}'"
    if not command.traces:
        yield f"\t\t[{command.name}:]='FILE'"
    for option in command.flags:
        value = " ".join(option.choices) or option.kind
        yield from (f"\t\t[{command.name}{name}]='{value}'" for name in option.names if value)


def zsh_command(command: Command) -> Iterator[str]:
    yield f"\t{command.name}) specs=("
    for option in command.flags:
        text = re.sub(r"([][\\:])", r"\\\1", option.text)
        choices = f"({' '.join(option.choices)})" if option.choices else " "
        if option.choices and "[," in option.value:
            choices = f"_sequence compadd - {' '.join(option.choices)}"
        for name in option.names:
            specification = f"*{name}[{text}]"
            if option.value:
                joint = "=" if name == option.long else "+"
                action = ZSH_ACTIONS.get(option.kind, choices)
                specification = f"*{name}{joint}[{text}]:{option.kind}:{action}"
            yield f"\t\t{shlex.quote(specification)}"
    rest = '*: :_guard "[0-9.]#" number' if command.traces else "*:recording:_files"
    yield f"\t\t{shlex.quote(rest)}\n\t) ;;"


def common_options(commands: list[Command]) -> list[Option]:
    return [o for o in commands[0].options if all(o in other.options for other in commands)]


def main(binary: str, template: str) -> None:
    overview = ask(binary, "--help").split("\n\n")[1]
    commands = [read_command(binary, *line.split(None, 1)) for line in overview.splitlines()]
    shared = common_options(commands)
    of_tracers = common_options([command for command in commands if command.traces])
    parts = {
        "VERSION": [ask(binary, "--version").strip()],
        "COMMANDS": [" ".join(command.name for command in commands)],
        "MAN_SUMMARIES": [f".TP\n.B {c.name}\n{roff(c.summary)}" for c in commands],
        "MAN_SHARED": list(man_options(shared)),
        "MAN_TARGETS": list(man_options([o for o in of_tracers if o not in shared])),
        "MAN_COMMANDS": [line for c in commands for line in man_command(c, of_tracers)],
        "BASH_WORDS": [line for c in commands for line in bash_command(c)],
        "ZSH_SUMMARIES": ["\t\t" + shlex.quote(f"{c.name}:{c.summary}") for c in commands],
        "ZSH_OPTIONS": [line for c in commands for line in zsh_command(c)],
    }
    text = Path(template).read_text()
    text = re.sub(r"(?:\t+# )?@(\w+)@", lambda match: "\n".join(parts[match[1]]), text)
    print(text, end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
