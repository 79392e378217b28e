"""Each bad file gets one clear line. The framing here follows docs/recording.md."""

import gzip
import json
import struct
import zlib
from pathlib import Path

import pytest

WHOLE = (Path(__file__).parent / "recordings/stalls.gilscope").read_bytes()
HEADER_SIZE = 16
ENDS_SEGMENT = 2


def block(packed, size):
    header = struct.pack("<3I", ENDS_SEGMENT, len(packed), size)
    return header + struct.pack("<I", zlib.crc32(header)) + packed


def bomb(claimed_size):
    return WHOLE[:HEADER_SIZE] + block(zlib.compress(bytes(64 << 20)), claimed_size)


def first_segment_end():
    at, kind = HEADER_SIZE, 0
    while kind != ENDS_SEGMENT:
        kind, packed_size = struct.unpack_from("<2I", WHOLE, at)
        at += HEADER_SIZE + packed_size
    return at


BAD = {
    "empty": (lambda: b"", "not a gilscope recording"),
    "folded": (lambda: b"main;work 100\n", "not a gilscope recording"),
    "gzipped": (lambda: gzip.compress(WHOLE), "not a gilscope recording"),
    "sent as text": (lambda: WHOLE.replace(b"\n", b"\r\n"), "not a gilscope recording"),
    "newer": (lambda: WHOLE[:12] + struct.pack("<I", 1000) + WHOLE[16:], "upgrade gilscope"),
    "zeroed": (lambda: WHOLE[:-400] + bytes(100) + WHOLE[-300:], "is damaged"),
    "joined": (lambda: WHOLE + WHOLE, "is damaged"),
    "no whole segment": (lambda: WHOLE[: first_segment_end() - 1], "cut short before"),
    "inflates too far": (lambda: bomb(64 << 20), "too large to unpack"),
    "inflates past its header": (lambda: bomb(1 << 20), "is damaged"),
}


@pytest.mark.parametrize("name", BAD)
def test_refusal(gilscope, tmp_path, name):
    make, expected = BAD[name]
    bad = tmp_path / "bad.gilscope"
    bad.write_bytes(make())
    complaint = gilscope.refusal("report", bad, "-o", tmp_path / "run.folded")
    assert expected in complaint and str(bad) in complaint
    assert list(tmp_path.iterdir()) == [bad]


def test_a_path_that_cannot_be_read(gilscope, tmp_path):
    assert "No such file" in gilscope.refusal("report", tmp_path / "absent")
    assert "Is a directory" in gilscope.refusal("report", tmp_path)


@pytest.mark.parametrize("extra", [0, 7, 100])
def test_a_cut_file_gives_its_whole_segments(gilscope, tmp_path, extra):
    cut, whole = tmp_path / "cut.gilscope", tmp_path / "whole.gilscope"
    cut.write_bytes(WHOLE[: first_segment_end() + extra])
    whole.write_bytes(WHOLE[: first_segment_end()] + WHOLE[-HEADER_SIZE:])
    tracer = gilscope.run("report", cut, "--json")
    assert "cut short" in tracer.complaint() and f"({extra} bytes" in tracer.stderr
    found = json.loads(tracer.stdout)
    assert found["lost"]["end_of_recording"] == 1
    assert found["time"] == json.loads(gilscope.run("report", whole, "--json").stdout)["time"] != []
