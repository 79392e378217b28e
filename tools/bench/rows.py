"""The cost table: what is compared with what, and the target."""

from dataclasses import dataclass, replace

from . import loads, tracers
from .loads import Load
from .recordings import recording, sampling_error
from .tracers import (
    CPUDIST_THREADS,
    HIST,
    OFFCPUTIME,
    PY_SPY_NONBLOCKING,
    PY_SPY_RECORD,
    RECORD,
    RECORDING,
    TIMELINE,
    WHY,
    Tool,
)
from .trials import (
    Trial,
    all_cpu,
    bpf_time,
    switch_delay,
    throughput,
    time_to_exit,
    time_to_trace,
    whole_run,
)

FLAT = 1.1
CLOSE = 1.25


@dataclass(frozen=True)
class Row:
    name: str
    figure: str
    ours: Trial
    others: tuple[Trial, ...] = ()  # summed
    limit: float | None = None  # on the ratio to `others`, or on the figure if there are none
    is_slow: bool = False  # measured in every second round

    @property
    def trials(self) -> tuple[Trial, ...]:
        return (self.ours, *self.others)

    @property
    def alternates(self) -> bool:
        """Whether it is measured in many short windows, until its interval decides it."""
        return self.ours.method in (throughput, switch_delay)

    def stretched(self, factor: int) -> "Row":
        ours, *others = (replace(each, seconds=each.seconds * factor) for each in self.trials)
        return replace(self, ours=ours, others=tuple(others))


def versus(name: str, figure: str, ours: Trial, limit: float | None, *peers: Tool) -> Row:
    return Row(name, figure, ours, tuple(replace(ours, tool=peer) for peer in peers), limit)


def switch(name: str, load: Load, tool: Tool, limit: float | None, *peers: Tool) -> Row:
    return versus(f"switch-{name}", "ns a switch", Trial(bpf_time, load, tool, 0.3), limit, *peers)


def slowdown(name: str, load: Load, tool: Tool, limit: float | None, *peers: Tool) -> Row:
    trial = Trial(throughput, load, tool, 0.5)
    return versus(f"throughput-{name}", "% of throughput", trial, limit, *peers)


def cpu(name: str, load: Load, tool: Tool, peer: Tool) -> Row:
    """gilscope's reader works in a burst every 5 s, so its window is that long."""
    ours, theirs = Trial(all_cpu, load, tool, 5), Trial(all_cpu, load, peer, 1)
    return Row(f"cpu-{name}", "% of a core, with BPF", ours, (theirs,), 0.5)


def service(name: str, load: Load) -> list[Row]:
    return [
        switch(f"hist-{name}", load, HIST, 0.7, CPUDIST_THREADS),
        switch(f"record-{name}", load, RECORD, 0.33, OFFCPUTIME),
        switch(f"why-{name}", load, WHY, 0.33, OFFCPUTIME),
        cpu(f"record-{name}", load, RECORD, PY_SPY_NONBLOCKING),
        slowdown(f"record-{name}", load, RECORD, 0.4, PY_SPY_RECORD),
    ]


def growth(name: str, figure: str, large: Trial, small: Load, limit: float) -> Row:
    return Row(f"scale-{name}", figure, large, (replace(large, load=small),), limit)


def duration(name: str, tool: Tool, seconds: float) -> list[Row]:
    long, short = (Trial(whole_run, loads.PACED, tool, each) for each in (10 * seconds, seconds))
    return [
        Row(f"scale-duration-{name}-cpu", "ms of CPU", long, (short,), 10, is_slow=True),
        Row(f"scale-duration-{name}-memory", "MB resident", long, (short,), FLAT, is_slow=True),
    ]


THREE_TOOLS = (CPUDIST_THREADS, tracers.CPUDIST_OFF_CPU, tracers.RUNQLAT)
SERVER_HIST = Trial(whole_run, loads.GUNICORN, HIST, 1)
SERVER_RECORD = replace(SERVER_HIST, tool=RECORD)
SERVER_RECORDING = Trial(recording, loads.GUNICORN, RECORDING, 10)
SERVER_SAMPLING = replace(SERVER_RECORDING, method=sampling_error, tool=tracers.RECORDING_FINE)
BYSTANDER_DELAY = Trial(switch_delay, loads.BYSTANDER, WHY, 0.2)
UPROBES = Trial(throughput, loads.WRITER_WITH_SYMBOLS, tracers.HIST_UPROBES, 0.2)
FAST_TIMELINE = Trial(whole_run, loads.PACED, TIMELINE, 3)
LONG_TIMELINE = replace(FAST_TIMELINE, seconds=10)
LIGHT_TIMELINE = replace(FAST_TIMELINE, load=loads.LIGHT_SERVICE_315)
START = Trial(time_to_trace, loads.LIGHT_SERVICE, HIST)
DUMP = Trial(time_to_exit, loads.parked(500), tracers.DUMP)
MANY_DUMP = replace(DUMP, load=loads.parked(2000))
MANY_HIST = Trial(whole_run, loads.parked(2000), tracers.gilscope("hist", "0.1"), 0.3)
MANY_RECORD = replace(MANY_HIST, tool=RECORD)
MANY_STACKS = Trial(whole_run, loads.wanderer(4000), RECORD, 0.5)
DEEP_RECORD = switch("", loads.DEEP, RECORD, None).ours

HEADLINE = [
    *service("server", loads.GUNICORN),
    switch("record-server-deep", loads.GUNICORN_DEEP, RECORD, 0.33, OFFCPUTIME),
    switch("record-deep", loads.DEEP, RECORD, 0.33, OFFCPUTIME),
    switch("why-deep", loads.DEEP, WHY, 0.33, OFFCPUTIME),
    switch("flight-recorder", loads.GUNICORN, tracers.FLIGHT_RECORDER, FLAT, RECORDING),
    switch("bystander-hist", loads.BYSTANDER, HIST, 0.5, tracers.CPUDIST),
    switch("bystander-record", loads.BYSTANDER, RECORD, 0.5, tracers.CPUDIST),
    switch("bystander-why", loads.BYSTANDER, WHY, 0.5, tracers.CPUDIST),
    versus("bystander-delay", "ns added to a switch", BYSTANDER_DELAY, 0.5, tracers.CPUDIST),
    cpu("why-server", loads.GUNICORN, WHY, PY_SPY_NONBLOCKING),
    cpu("record-sampler", loads.GUNICORN_315, RECORD, tracers.SAMPLER),
    slowdown("why-server", loads.GUNICORN, WHY, 0.4, PY_SPY_RECORD),
    slowdown("hist-server", loads.GUNICORN, HIST, 2),
    versus("recording-size", "MB on disk", SERVER_RECORDING, 5),
    versus("recording-report", "ms to report", SERVER_RECORDING, 500),
    versus("sampling-stop-views", "points, by stops", SERVER_SAMPLING, 2),
    versus("sampling-timer-views", "points, by timer", SERVER_SAMPLING, 2),
]
FRAMEWORKS = [*service("fastapi", loads.FASTAPI), *service("django", loads.DJANGO)]
LONG_RECORDING = replace(SERVER_RECORDING, seconds=100)

OTHERS = [
    switch("oncpu", loads.PING_PONG, tracers.HIST_ON_CPU, 0.5, CPUDIST_THREADS),
    switch("hist", loads.PING_PONG, HIST, 0.85, CPUDIST_THREADS),
    switch("hist-three-tools", loads.PING_PONG, HIST, 0.25, *THREE_TOOLS),
    switch("hist-contended", loads.CONTENDED, HIST, 0.85, CPUDIST_THREADS),
    switch("hist-threads", loads.CROWD, HIST, 0.85, CPUDIST_THREADS),
    switch("stalls", loads.PING_PONG, tracers.STALLS, CLOSE, HIST),
    switch("stalls-contended", loads.CONTENDED, tracers.STALLS, CLOSE, HIST),
    switch("record", loads.PING_PONG, RECORD, 0.5, OFFCPUTIME),
    switch("record-3.10", loads.PING_PONG_310, RECORD, 1, OFFCPUTIME),
    switch("record-contended", loads.CONTENDED, RECORD, 0.5, OFFCPUTIME),
    switch("record-threads", loads.CROWD, RECORD, 0.5, OFFCPUTIME),
    switch("blame", loads.PING_PONG, tracers.RECORD_BLAME, 0.5, OFFCPUTIME),
    switch("blame-server", loads.GUNICORN, tracers.RECORD_BLAME, None, OFFCPUTIME),
    switch("native", loads.PING_PONG, tracers.RECORD_NATIVE, 1, OFFCPUTIME),
    slowdown("syscalls", loads.WRITER, HIST, 2),
    slowdown("blame-server", loads.GUNICORN, tracers.RECORD_BLAME, 0.4, PY_SPY_RECORD),
    slowdown("cpu-server", loads.GUNICORN, tracers.RECORD_CPU, 0.4, PY_SPY_RECORD),
    slowdown("hist-cpu-bound", loads.CPU_BOUND, HIST, None),
    slowdown("record-cpu-bound", loads.CPU_BOUND, RECORD, None, PY_SPY_RECORD),
    cpu("why-sampler", loads.GUNICORN_315, WHY, tracers.SAMPLER),
    versus("uprobes", "ns a release", UPROBES, 1, tracers.BPFTRACE_TIMING),
    versus("uprobes-counting", "ns a release", UPROBES, None, tracers.BPFTRACE_COUNTING),
    versus("cpu-hist", "% of a core", SERVER_HIST, 0.5),
    versus("cpu-record", "% of a core", SERVER_RECORD, 5),
    versus("cpu-record-whole-run", "ms of CPU", SERVER_RECORD, None, PY_SPY_RECORD),
    versus("memory-hist", "MB resident", SERVER_HIST, 20),
    versus("memory-hist-kernel", "MB in the kernel", SERVER_HIST, None),
    versus("memory-record", "MB resident", SERVER_RECORD, 100),
    versus("memory-record-kernel", "MB in the kernel", SERVER_RECORD, None),
    versus("timeline-rate", "switches a second", FAST_TIMELINE, None),
    versus("timeline-lost", "events lost", FAST_TIMELINE, 0),
    versus("timeline-memory", "MB resident", FAST_TIMELINE, 100),
    versus("timeline-cpu", "ms of CPU", FAST_TIMELINE, 0.5, tracers.SAMPLER_GECKO),
    replace(
        versus("timeline-cpu-long", "ms of CPU", LONG_TIMELINE, 0.5, tracers.SAMPLER_GECKO),
        is_slow=True,
    ),
    versus("timeline-cpu-light", "ms of CPU", LIGHT_TIMELINE, 0.5, tracers.SAMPLER_GECKO),
    versus("start", "ms", START, 1.5, tracers.CPUDIST_BANNER),
    versus("dump", "ms", DUMP, 0.5, tracers.PY_SPY_DUMP),
    growth("threads-dump", "ms", MANY_DUMP, loads.parked(200), 10),
    growth("threads-hist", "ms of CPU", MANY_HIST, loads.parked(200), 10),
    growth("threads-record", "ms of CPU", MANY_RECORD, loads.parked(200), 10),
    growth("stacks", "ms of CPU", MANY_STACKS, loads.wanderer(400), 10),
    growth("depth", "ns a switch", DEEP_RECORD, loads.PING_PONG, 20),
    Row("scale-report", "ms to report", LONG_RECORDING, (SERVER_RECORDING,), 10, is_slow=True),
    *duration("hist", tracers.HIST_OFTEN, 0.25),
    *duration("record", RECORD, 0.25),
    *duration("timeline", tracers.SMALL_TIMELINE, 1),
]
ROWS = [*HEADLINE, *FRAMEWORKS, *OTHERS]
