"""A gateway on a thread of the test's own process, with a scripted model."""

import asyncio
import os
import socket
import threading
import time
from contextlib import contextmanager

from promus_core.gateway import GatewayClient, run_gateway, stop_gateway
from promus_core.gateway.control import wait_until_up


@contextmanager
def running_gateway(config, **options):
    """Gives a local client."""
    thread = threading.Thread(target=asyncio.run, args=(run_gateway(config, **options),))
    thread.start()
    try:
        wait_until_up(config, thread.is_alive)
        yield GatewayClient.local(config)
    finally:
        stop_gateway(config)
        thread.join()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def new_id():
    return os.urandom(16).hex()


def reply_of(client, text, **fields):
    *_, finished = client.turn(new_id(), text=text, **fields)
    return finished["text"]


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
    return value
