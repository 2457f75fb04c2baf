"""Starting the GPU server, and calling its networks from any thread or worker process."""

import os
import pickle
import secrets
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Client
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import ResourceError
from pml_face.networks.device import Device, worker_environment
from pml_face.networks.gpu_channel import Channel

_DIED = "the process that runs the GPU died; try --device cpu"
_starting = threading.Lock()
#: The servers that this process has started, by device.
RUNNING: dict[str, tuple[Popen[bytes], "GpuServer"]] = {}


@dataclass(frozen=True)
class GpuServer:
    """The local socket of a process that runs networks on one GPU, and the key that opens it."""

    address: Any
    key: bytes

    @classmethod
    def of(cls, device: Device) -> "GpuServer":
        """Return the server that `device` names, or this process's own, which starts if need be.

        It returns at once, while the server still loads torch. The server ends with this process.
        """
        if device.server:
            return cls(*device.server)
        with _starting:
            if device.name not in RUNNING or RUNNING[device.name][0].poll() is not None:
                RUNNING[device.name] = start_server(device.name)
            return RUNNING[device.name][1]

    def check(self) -> None:
        """Wait until the server is ready. Raises `ResourceError` if the GPU cannot be used."""
        with self._channel() as channel:
            _call(channel, None)

    def network(self, blueprint: object) -> Callable[[Sequence[Image]], list[Floats]]:
        """Load a network from its blueprint, and return the function that runs it there."""
        with self._channel() as channel:
            name = _call(channel, blueprint)

        def run(images: Sequence[Image]) -> list[Floats]:
            shape = (len(images), *images[0].shape)
            with self._channel() as channel:
                np.stack(images, out=channel.arrays([(shape, "u1")])[0])
                return [each.copy() for each in channel.arrays(_call(channel, (name, shape)))]

        return run

    @contextmanager
    def _channel(self) -> Iterator[Channel]:
        """Lend an idle channel, or a new one."""
        idle = _idle_channels(self)
        try:
            try:
                channel = idle.pop()
            except IndexError:
                channel = Channel.offered(Client(self.address, authkey=self.key))
            try:
                yield channel
            except BaseException:
                channel.close()  # after an interruption, its answer may still come
                raise
        except (EOFError, OSError) as error:
            raise ResourceError(_DIED) from error
        idle.append(channel)


def _call(channel: Channel, request: object) -> Any:
    channel.connection.send(request)
    if isinstance(answer := channel.connection.recv(), Exception):
        raise answer
    return answer


def shared(device: Device) -> Device:
    """Return the device with the address of this process's server, for worker processes."""
    try:
        server = GpuServer.of(device)
    except ResourceError as error:
        return device.replaced_by_cpu(error)
    return replace(device, server=(server.address, server.key))


def or_cpu(device: Device) -> Device:
    """Return the device, or the CPU in place of an optional GPU that torch cannot use."""
    try:
        if device.is_optional:
            GpuServer.of(device).check()
    except ResourceError as error:
        return device.replaced_by_cpu(error)
    return device


@cache
def _idle_channels(server: GpuServer) -> list[Channel]:
    return []


def start_server(name: str) -> tuple[Popen[bytes], GpuServer]:
    """Start a server for a torch device. It ends when its standard input is closed."""
    if not hasattr(os, "memfd_create"):
        raise ResourceError("faces are read on a GPU only on Linux, which includes WSL")
    # Not multiprocessing, which Dask's workers may not use, and which would import __main__ again.
    command = [sys.executable, "-P", "-m", "pml_face.networks.gpu_server", name]
    environment = os.environ | worker_environment(1) | {"PYTHONPATH": os.pathsep.join(sys.path)}
    key = secrets.token_bytes()
    try:
        # Its errors come back as answers, so what it prints is dropped.
        process = Popen(command, 0, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        assert process.stdin
        assert process.stdout
        pickle.dump(key, process.stdin)
        return process, GpuServer(pickle.load(process.stdout), key)
    except (EOFError, OSError) as error:
        raise ResourceError(_DIED) from error
