"""`report` on files that are made here, as docs/recording.md describes the format."""

import json
import struct
import zlib
from pathlib import Path

STALLS = Path(__file__).parent / "recordings/stalls.gilscope"
HEADER = b"\x89gilscope\r\n\x1a" + struct.pack("<I", 1)
BEGIN, STRING, PROCESS, END = b"\0", b"\1", b"\4", b"\14"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def column(name, values):
    packed = b"".join(varint(2 * value) for value in values)
    return field(3, field(1, name.encode()) + field(3, packed))


def block(kind, message=b""):
    packed = zlib.compress(message) if message else b""
    sizes = struct.pack("<III", kind, len(packed), len(message))
    return sizes + struct.pack("<I", zlib.crc32(sizes)) + packed


def test_a_small_file_cannot_take_all_memory(gilscope, tmp_path):
    """Each process keeps its own copy of the name: 1.3 GB in all."""
    path, count = tmp_path / "names.gilscope", 20_000
    message = b"".join(
        [
            field(1, BEGIN + STRING + PROCESS * count + END),
            field(2, b"x" * 65536),
            column("begin.settings.histogram_unit_ns", [1]),
            column("begin.settings.sample_hz", [99]),
            column("process.key", range(1, count + 1)),
            column("process.comm", [1] * count),
        ]
    )
    path.write_bytes(HEADER + block(2, message) + block(3))
    assert path.stat().st_size < 50_000
    assert "512 MiB of memory" in gilscope.refusal("report", path)


def test_the_copy_of_a_cut_recording_is_still_cut(gilscope, tmp_path):
    cut, copy = tmp_path / "cut.gilscope", tmp_path / "copy.gilscope"
    cut.write_bytes(STALLS.read_bytes()[:-100])
    verdict = gilscope.run("report", cut, "--json", "-o", copy).stdout
    assert json.loads(verdict)["lost"]["end_of_recording"] == 1
    assert gilscope.run("report", copy, "--json").stdout == verdict
