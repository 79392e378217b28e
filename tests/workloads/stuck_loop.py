"""An event loop that is blocked from before the trace until the test says go."""

import asyncio
import threading

import protocol

released, blocked = threading.Event(), threading.Event()


async def stuck() -> None:
    blocked.set()
    released.wait()


loop_thread = threading.Thread(target=asyncio.run, args=[stuck()], name="loop")
loop_thread.start()
blocked.wait()
protocol.ready()
released.set()
loop_thread.join()
protocol.done()
