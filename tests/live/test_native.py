"""Native stacks, through code that has no frame pointers."""

import json
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import installed
from support.child import wait_until
from support.outputs import only

NO_FRAME_POINTERS = "-fomit-frame-pointer"
THREE_DEEP = ["main", "first", "second", "third"]
STATES = {"[on-cpu]", "[gil-wait]", "[run-queue]", "[sleep]"}
MANGLED = ["shop::Cart::total", "store::cache::flush"]


def functions(stack):
    return [frame.split(" (")[0] for frame in stack[1:] if frame not in STATES]


def is_complete(stack):
    """A stack that was cut short starts with a label."""
    return not stack[1].startswith("[")


def heaviest(stacks, *names):
    matching = stacks.matching(*names)
    assert matching, f"no stack has {names}: {stacks}"
    return matching.most_common(1)[0][0]


def assert_complete_with(stack, names):
    assert is_complete(stack), stack
    assert [name for name in functions(stack) if name in names] == names, stack


def complete_share(stacks):
    return sum(weight for stack, weight in stacks.items() if is_complete(stack)) / stacks.total()


@pytest.fixture
def library(compile_c):
    return lambda *flags: compile_c(
        "native_library.c", "-shared", "-fPIC", NO_FRAME_POINTERS, *flags
    )


@pytest.fixture
def program(compile_c):
    return lambda *flags: compile_c("native_program.c", NO_FRAME_POINTERS, *flags)


@pytest.fixture
def record_nap(gilscope, workload):
    """The stack of a thread that sleeps in nap() of the library at a path."""

    def record(path):
        stacks, _ = gilscope.record(workload("native_calls.py", "nap", path), "--native")
        return heaviest(stacks, "caller", "usleep", "[sleep]")

    return record


def test_callbacks_interleave_with_python(gilscope, workload, library, interpreter):
    target = workload("native_calls.py", "callbacks", library(), python=interpreter)
    stacks, _ = gilscope.record(target, "--native")
    through_c = ["call_back", "relay"]
    assert_complete_with(
        heaviest(stacks, "innermost", "[sleep]"),
        ["start_thread", "outermost", *through_c, "middle", *through_c, "innermost"],
    )


@pytest.mark.parametrize("flags", [[], ["-static"], ["-no-pie"], ["-fno-omit-frame-pointer"]])
def test_c_program_is_native_by_default(gilscope, workload, program, flags):
    stacks, _ = gilscope.record(workload(program(*flags), "sleep"))
    stack = heaviest(stacks, "nap", "[sleep]")
    assert_complete_with(stack, ["_start", *THREE_DEEP, "nap", "nanosleep"])


def test_thread_blocked_before_attach(gilscope, workload, program):
    target = workload(program(), "sleep")
    wait_until(lambda: "pipe" in Path(f"/proc/{target.pid}/wchan").read_text(), "the read")
    stacks = gilscope.start("record", target, "-o", "-").stop().folded()
    assert_complete_with(only(stacks), ["_start", *THREE_DEEP, "park", "read"])


def test_signal_handler(gilscope, workload, program):
    stacks, _ = gilscope.record(workload(program(), "signal"))
    stack = heaviest(stacks, "nap", "[sleep]")
    assert_complete_with(stack, ["_start", *THREE_DEEP, "raise", "on_signal", "nap"])


def test_parent_waiting_in_vfork(gilscope, workload, program):
    stacks, _ = gilscope.record(workload(program(), "vfork"))
    stack = heaviest(stacks, "vfork", "[sleep]")
    assert_complete_with(stack, ["_start", *THREE_DEEP, "wait_in_vfork", "vfork"])


def test_vdso_and_plt(gilscope, workload, program):
    stacks, _ = gilscope.record(workload(program(), "clock"), "--view", "cpu", "-F", 999)
    # libc's clock_gettime() calls nothing but the vDSO, whose own names vary with the kernel.
    in_vdso = [
        stack for stack in stacks.matching("read_clock") if "clock_gettime" in functions(stack)[:-1]
    ]
    assert in_vdso, stacks
    assert_complete_with(max(in_vdso, key=stacks.get), ["_start", *THREE_DEEP, "read_clock"])
    assert complete_share(stacks) >= 0.99, stacks


def test_cpp_and_rust_names(record_nap, library):
    assert_complete_with(record_nap(library()), ["nap", *MANGLED, "usleep"])


def test_stripped_function_has_an_offset_not_a_neighbours_name(
    gilscope, workload, library, tmp_path
):
    stripped = tmp_path / "libstripped.so"
    subprocess.run([installed.tool("strip"), "-o", stripped, library()], check=True)
    symbols = subprocess.check_output([installed.tool("nm"), "-S", library()], text=True)
    start, size = (int(word, 16) for word in re.search(r"(\w+) (\w+) t relay", symbols).groups())

    stacks, _ = gilscope.record(workload("native_calls.py", "callbacks", stripped), "--native")
    stack = heaviest(stacks, "innermost", "[sleep]")
    names = functions(stack)
    file, offset = names[names.index("call_back") + 1].split("+")
    assert is_complete(stack)
    assert file == "libstripped.so"
    assert start <= int(offset, 16) < start + size


@pytest.mark.parametrize("same_build", [True, False])
def test_debug_file_in_the_targets_root(gilscope, workload, library, tmp_path, same_build):
    real, other = library("-Wl,--build-id=0xabcdef01"), library("-Wl,--build-id=0xabcdef02")
    stripped, debug = tmp_path / "libstripped.so", tmp_path / "debug/.build-id/ab/cdef01.debug"
    debug.parent.mkdir(parents=True)
    strip = installed.tool("strip")
    subprocess.run([strip, "-o", stripped, real], check=True)
    subprocess.run(
        [strip, "--only-keep-debug", "-o", debug, real if same_build else other], check=True
    )
    mount = 'mount --bind "$0" /usr/lib/debug && exec "$@"'
    under = ["unshare", "--mount", "sh", "-c", mount, tmp_path / "debug"]

    target = workload("native_calls.py", "callbacks", stripped, under=under)
    stacks, _ = gilscope.record(target, "--native")
    assert ("relay" in functions(heaviest(stacks, "innermost", "[sleep]"))) == same_build


def test_library_loaded_after_attach(gilscope, workload, library):
    target = workload("native_calls.py", "load_in_turn", library("-DNAP=nap_0"))
    stacks, _ = gilscope.record(target, "--native")
    assert_complete_with(heaviest(stacks, "nap_0", "[sleep]"), ["load_in_turn", "nap_0", *MANGLED])


def test_forked_child(gilscope, workload, library):
    stacks, _ = gilscope.record(workload("native_calls.py", "fork", library()), "--native", "-f")
    assert_complete_with(heaviest(stacks, "nap", "[sleep]"), ["_start", "fork", "nap", *MANGLED])


def test_library_replaced_at_the_same_address(gilscope, workload, library):
    paths = [library(f"-DNAP=nap_{number}") for number in range(2)]
    stacks, truth = gilscope.record(workload("native_calls.py", "load_in_turn", *paths), "--native")
    assert len(set(truth["addresses"])) == 1
    for name in "nap_0", "nap_1":
        assert_complete_with(heaviest(stacks, name, "[sleep]"), ["load_in_turn", name, *MANGLED])


def test_names_outlive_the_target_and_its_file(gilscope, workload, program, tmp_path):
    copy = Path(shutil.copy(program(), tmp_path))
    target = workload(copy, "sleep")
    tracer = gilscope.start("record", target, "-o", "-")
    tracer.process.send_signal(signal.SIGSTOP)
    target.run()
    target.finish()
    copy.unlink()
    stacks = tracer.stop(signal.SIGCONT).folded()
    assert_complete_with(heaviest(stacks, "nap", "[sleep]"), ["_start", *THREE_DEEP, "nap"])


def test_damaged_section_headers_cost_only_names(record_nap, library, tmp_path):
    content = bytearray(library().read_bytes())
    (headers,) = struct.unpack_from("<Q", content, 40)
    content[headers:] = b"\xff" * (len(content) - headers)
    (tmp_path / "libdamaged.so").write_bytes(content)
    stack = record_nap(tmp_path / "libdamaged.so")
    assert is_complete(stack)
    assert sum(name.startswith("libdamaged.so+0x") for name in functions(stack)) == 3


def test_damaged_unwind_table_is_labelled(record_nap, library, tmp_path):
    content = bytearray(library().read_bytes())
    sections = subprocess.check_output([installed.tool("readelf"), "-SW", library()], text=True)
    found = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections)
    start, size = (int(word, 16) for word in found.groups())
    content[start : start + size] = b"\x7f" * size
    (tmp_path / "libdamaged.so").write_bytes(content)
    stack = record_nap(tmp_path / "libdamaged.so")
    assert not is_complete(stack)
    assert functions(stack)[functions(stack).index("usleep") - 1] == "store::cache::flush"


def test_numpy_stacks_are_complete(gilscope, workload):
    installed.require("/usr/lib/python3/dist-packages/numpy")
    target = workload("native_numpy.py", under=["env", "OPENBLAS_NUM_THREADS=1"])
    stacks, _ = gilscope.record(target, "--native", "--view", "cpu", "-F", 1999)
    assert stacks.share("compute") > 0.9
    assert stacks.weight("solve", "dgesv_") > 0
    assert complete_share(stacks) >= 0.99, stacks


def test_command_that_blocks_before_its_tables_are_loaded(gilscope):
    stacks = gilscope.run("record", "-o", "-", "--", "sleep", 0.5).folded()
    assert stacks.weight("[sleep]", "__libc_start_main") > 0.9 * stacks.weight("[sleep]")


def test_mappings_past_the_limit_are_counted(gilscope, workload, tmp_path):
    target, recording = workload("many_mappings.py", 4200), tmp_path / "run.gilscope"
    gilscope.run("record", target, "-d", 0.2, "--native", "-o", recording)
    lost = json.loads(gilscope.run("report", recording, "--json").stdout)["lost"]
    assert 4200 - 4096 < lost["libraries_without_tables"] < 200
