"""A thread writes a byte to a socket pair each time that its reader has fallen asleep on it."""

import os
import socket
import time

from protocol import Worker, run_workers

ROUNDS = 20
read_end, write_end = (end.detach() for end in socket.socketpair())
received = []


def is_reading(tid):
    with open(f"/proc/self/task/{tid}/syscall") as call:
        return call.read().split()[1:2] == [hex(read_end)]


def receive():
    for _ in range(ROUNDS):
        received.append(os.read(read_end, 1))


def send(reader):
    for sent in range(ROUNDS):
        while len(received) < sent or not is_reading(reader.native_id):
            time.sleep(0.001)
        os.write(write_end, b".")
    return {"writes": ROUNDS}


reader = Worker("reader", receive)
run_workers(reader, Worker("writer", send, reader))
