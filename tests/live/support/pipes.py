"""Pipes whose reader has stalled."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .child import Child


def fill(pipe: BinaryIO) -> None:
    """With empty lines, which no parser of reports minds."""
    os.write(pipe.fileno(), b"\n" * fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ))


@contextlib.contextmanager
def full_pipe() -> Iterator[tuple[BinaryIO, BinaryIO]]:
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as reader, open(write_end, "wb") as writer:
        fill(writer)
        yield reader, writer


def is_in_pipe_write(child: Child) -> bool:
    for task in Path(f"/proc/{child.pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if "pipe_write" in (task / "wchan").read_text():
                return True
    return False
