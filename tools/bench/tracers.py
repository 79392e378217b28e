"""The tools that are compared, and how to tell that each has begun to trace."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .child import TIMEOUT_SECONDS, Child, spawn
from .loads import CACHE, PYTHON_315, ROOT

GILSCOPE = Path(os.environ.get("GILSCOPE", ROOT / "build/gilscope"))
PY_SPY = CACHE / "tools/bin/py-spy"


def says(text: str) -> Callable[[Child], bool]:
    return lambda child: text in child.output()


def has_link(child: Child) -> bool:
    """offcputime prints no banner. Other kinds of link are libbpf's probes of the kernel."""
    return any(
        re.search("link_type:.*(tracing|raw_tracepoint)", text)
        for text in child.proc_files("fdinfo/*")
    )


def is_sampling(child: Child) -> bool:
    """profiling.sampling prints nothing at first, but it sleeps between samples."""
    return child.proc_sum("status", "voluntary_ctxt_switches") > 100 and any(
        "nanosleep" in text for text in child.proc_files("wchan")
    )


@dataclass(frozen=True)
class Tool:
    title: str
    command: tuple[str, ...]  # @PID, @EXE, @OUT and @SECONDS are filled in
    is_live: Callable[[Child], bool] = says("Tracing")

    @property
    def ends_itself(self) -> bool:
        return "@SECONDS" in self.command


def gilscope(title: str, options: str = "") -> Tool:
    return Tool(f"`{title}`", (str(GILSCOPE), *f"{title} -p @PID {options}".split()))


def libbpf_tool(title: str) -> Tool:
    return Tool(f"`{title}`", (*f"/usr/sbin/{title} -p @PID".split(),), has_link)


def py_spy(options: str = "") -> Tool:
    arguments = f"record -p @PID --rate 100 --format raw -o @OUT.folded {options}"
    title = "`py-spy --nonblocking`" if "--nonblocking" in options else "py-spy"
    return Tool(title, (str(PY_SPY), *arguments.split()), says("Sampling process"))


def sampler(options: str) -> Tool:
    """It gets a duration, since SIGINT in the middle of a sample spoils its file."""
    arguments = f"-m profiling.sampling attach -a -d @SECONDS {options} @PID"
    return Tool("`profiling.sampling`", (str(PYTHON_315), *arguments.split()), is_sampling)


def bpftrace(title: str, program: str) -> Tool:
    notice = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"
    return Tool(
        title, ("env", f"{notice}=1", "bpftrace", "-p", "@PID", "-e", program), says(notice)
    )


HIST = gilscope("hist", "1")
HIST_ON_CPU = gilscope("hist --oncpu", "1")
HIST_UPROBES = gilscope("hist --uprobes", "1")
HIST_OFTEN = gilscope("hist", "0.01")
RECORD = gilscope("record", "-o @OUT.folded")
RECORD_BLAME = gilscope("record --view gil-blame", "-o @OUT.folded")
RECORD_CPU = gilscope("record --view cpu", "-o @OUT.folded")
RECORD_NATIVE = gilscope("record --native", "-o @OUT.folded")
RECORDING = gilscope("record", "-o @OUT.gilscope")
# At 99 Hz, two runs would differ more by their timers than by the sampling of stops.
RECORDING_FINE = gilscope("record -F 1999", "-o @OUT.gilscope")
RECORDING_EXACT = gilscope("record -F 1999 --exact", "-o @OUT.gilscope")
WHY = gilscope("why", "-d 3600")
FLIGHT_RECORDER = Tool("`stalls --save`", gilscope("stalls", "--save @OUT").command)
TIMELINE = Tool("timeline", gilscope("record", "-d @SECONDS -o @OUT.json.gz").command)
SMALL_TIMELINE = Tool("timeline of 10,000 markers", (*TIMELINE.command, "--max-markers=10000"))
STALLS = gilscope("stalls")
DUMP = gilscope("dump")

CPUDIST = libbpf_tool("cpudist")
CPUDIST_THREADS = libbpf_tool("cpudist -L")
CPUDIST_OFF_CPU = libbpf_tool("cpudist -O")
CPUDIST_BANNER = Tool(CPUDIST.title, CPUDIST.command)
RUNQLAT = libbpf_tool("runqlat")
OFFCPUTIME = libbpf_tool("offcputime")
PY_SPY_RECORD = py_spy()
PY_SPY_NONBLOCKING = py_spy("--nonblocking")
PY_SPY_DUMP = Tool("`py-spy dump`", (str(PY_SPY), "dump", "-p", "@PID"))
SAMPLER_GECKO = sampler("--gecko -o @OUT.json")
SAMPLER = sampler("--collapsed -o @OUT.folded")
# The drop before a system call is inlined into PyEval_SaveThread.
BPFTRACE_TIMING = bpftrace(
    "bpftrace timing waits and holds",
    """uprobe:@EXE:take_gil { @asked[tid] = nsecs; }
    uretprobe:@EXE:take_gil /@asked[tid]/ { @took[tid] = nsecs; @wait = hist(nsecs - @asked[tid]); }
    uprobe:@EXE:drop_gil, uprobe:@EXE:PyEval_SaveThread
        /@took[tid]/ { @hold = hist(nsecs - @took[tid]); }""",
)
BPFTRACE_COUNTING = bpftrace(
    "bpftrace only counting",
    """uprobe:@EXE:take_gil { @takes = count(); }
    uprobe:@EXE:drop_gil, uprobe:@EXE:PyEval_SaveThread { @drops = count(); }""",
)


@contextmanager
def started(tool: Tool, pid: int, seconds: float = TIMEOUT_SECONDS) -> Iterator[tuple[Child, Path]]:
    """Yields the tool and the directory that it writes to."""
    with tempfile.TemporaryDirectory() as directory:
        values = {"@PID": str(pid), "@EXE": os.readlink(f"/proc/{pid}/exe")}
        command = list(tool.command)
        for name, value in (
            values | {"@OUT": f"{directory}/out", "@SECONDS": f"{seconds:g}"}
        ).items():
            command = [word.replace(name, value) for word in command]
        # Line buffering shows a banner when it is printed. Every tool pays the same for it.
        with spawn("stdbuf", "-oL", *command) as child:
            yield child, Path(directory)


@contextmanager
def tracing(tool: Tool, pid: int, seconds: float = TIMEOUT_SECONDS) -> Iterator[tuple[Child, Path]]:
    with started(tool, pid, seconds) as (child, directory):
        child.wait_until(lambda: tool.is_live(child), "it began to trace")
        yield child, directory
