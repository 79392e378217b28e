"""A thread asleep for each reason. The facts give each one's reason and resource."""

import fcntl
import os
import select
import selectors
import socket
import struct
import subprocess
import sys
import threading
import time
from typing import Callable, Optional

from protocol import done, ready

SIOCSIFFLAGS, IFF_UP = 0x8914, 1

expected, kept = {}, []


def start(
    name: str, reason: str, resource: Optional[str], job: Callable[..., object], *arguments: object
) -> None:
    threading.Thread(target=job, args=arguments, name=name, daemon=True).start()
    expected[name] = [reason, resource]


def connect(timeout: Optional[float]) -> socket.socket:
    kept.append(socket.create_connection(server.getsockname(), timeout))
    return kept[-1]


if "raise-loopback" in sys.argv:
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
server, lonely = socket.create_server(("127.0.0.1", 0)), socket.create_server(("127.0.0.1", 0))
address = f"127.0.0.1:{server.getsockname()[1]}"
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
fifo = os.path.join(sys.argv[1], "fifo")
os.mkfifo(fifo)
path = os.path.join(sys.argv[1], "socket")
unix, client = socket.create_server(path, family=socket.AF_UNIX), socket.socket(socket.AF_UNIX)
client.connect(path)
pair = socket.socketpair()

start("recv", "network", address, connect(None).recv, 1)
start("timed-recv", "network", address, connect(3600).recv, 1)
start("accept", "network", f"127.0.0.1:{lonely.getsockname()[1]}", lonely.accept)
start("unix-server", "network", path, unix.accept()[0].recv, 1)
start("unix-client", "network", path, client.recv, 1)
start("pair", "pipe", None, pair[0].recv, 1)
start("pipe", "pipe", None, os.read, os.pipe()[0], 1)
start("fifo", "pipe", fifo, os.read, os.open(fifo, os.O_RDWR), 1)
start("sleep", "timer", None, time.sleep, 3600)
start("child", "child", "cat", child.wait)
start("epoll", "poll", None, selectors.EpollSelector().select)
start("select", "poll", None, select.select, [os.pipe()[0], os.pipe()[0]], [], [])
start("event", "lock", None, threading.Event().wait, 3600)
ready(expected=expected)
done()
