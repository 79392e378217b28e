"""Two threads asleep in each way: one from before the trace, and one that starts during it.

usage: every_sleep.py DIRECTORY
The facts give the reason and the resource that belong to each function.
"""

import contextlib
import fcntl
import os
import queue
import select
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

import protocol

Job = Callable[[], Any]
directory = os.path.realpath(sys.argv[1])
cases: Dict[str, Tuple[Job, str, Optional[str]]] = {}
kept: List[Any] = []


def keep(thing: Any) -> Any:
    kept.append(thing)
    return thing


def listener(family: int, address: Any) -> socket.socket:
    server: socket.socket = keep(socket.socket(family))
    server.bind(address)
    server.listen()
    return server


def connection(server: socket.socket, timeout: Optional[float] = None) -> socket.socket:
    client: socket.socket = keep(socket.socket(server.family))
    client.connect(server.getsockname())
    client.settimeout(timeout)
    return client


def name_of(server: socket.socket) -> str:
    if server.family == socket.AF_UNIX:
        return str(server.getsockname())
    host = "[::1]" if server.family == socket.AF_INET6 else "127.0.0.1"
    return f"{host}:{server.getsockname()[1]}"


def case(reason: str, resource: Optional[str] = None) -> Callable[[Job], None]:
    return lambda job: cases.update({job.__name__: (job, reason, resource)})


database, web, lonely = (listener(socket.AF_INET, ("127.0.0.1", 0)) for _ in range(3))
unix = listener(socket.AF_UNIX, f"{directory}/socket")
children = [subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(2)]
os.mkfifo(f"{directory}/fifo")
fcntl.flock(os.open(f"{directory}/locked", os.O_CREAT), fcntl.LOCK_EX)


@case("network", name_of(database))
def receives() -> None:
    connection(database).recv(1)


@case("network", name_of(database))
def receives_with_timeout() -> None:
    connection(database, 3600).recv(1)


@case("network", name_of(database))
def selects_one_socket() -> None:
    select.select([connection(database)], [], [])


@case("network", name_of(unix))
def receives_by_path() -> None:
    connection(unix).recv(1)


@case("network", name_of(lonely))
def accepts() -> None:
    lonely.accept()


@case("network", name_of(web))
def serves_a_client() -> None:
    connection(web)
    keep(web.accept()[0]).recv(1)


@case("pipe")
def reads_a_pipe() -> None:
    os.read(os.pipe()[0], 1)


@case("pipe")
def reads_a_socket_pair() -> None:
    keep(socket.socketpair())[0].recv(1)


@case("pipe", f"{directory}/fifo")
def reads_a_fifo() -> None:
    os.read(os.open(f"{directory}/fifo", os.O_RDWR), 1)


@case("timer")
def sleeps() -> None:
    time.sleep(3600)


@case("poll")
def polls() -> None:
    selectors.EpollSelector().select()


@case("poll")
def selects_two_pipes() -> None:
    select.select([os.pipe()[0], os.pipe()[0]], [], [])


@case("lock")
def gets_from_a_queue() -> None:
    queue.Queue().get()


@case("lock", f"{directory}/locked")
def locks_a_file() -> None:
    fcntl.flock(os.open(f"{directory}/locked", os.O_RDONLY), fcntl.LOCK_EX)


@case("child", "cat")
def waits_for_a_child() -> None:
    os.waitpid(children.pop().pid, 0)


@case("other")
def waits_for_a_signal() -> None:
    signal.sigwait([signal.SIGUSR2])


with contextlib.suppress(OSError):  # a container may lack IPv6
    ipv6 = listener(socket.AF_INET6, ("::1", 0))

    @case("network", name_of(ipv6))
    def receives_over_ipv6() -> None:
        connection(ipv6).recv(1)


if hasattr(os, "pidfd_open"):
    pidfd = os.pidfd_open(children[0].pid)

    @case("child", "cat")
    def polls_a_pidfd() -> None:
        select.select([pidfd], [], [])


def start_all() -> None:
    for name, (job, _, _) in cases.items():
        threading.Thread(target=job, name=name, daemon=True).start()


kept += children
start_all()
protocol.ready(expected={name: expected for name, (_, *expected) in cases.items()})
start_all()
start_ns = time.monotonic_ns()
time.sleep(0.3)
protocol.done(slept_ns=time.monotonic_ns() - start_ns)
