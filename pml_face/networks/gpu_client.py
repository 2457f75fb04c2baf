"""Starting the GPU server, and calling its networks from any thread or worker process."""

import os
import pickle
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from io import BufferedRWPair
from multiprocessing.connection import Client, Connection
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np

from pml_face.arrays import Floats, Image
from pml_face.errors import ResourceError
from pml_face.networks.device import Device, worker_environment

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
        self._call(None)

    def network(self, blueprint: object) -> Callable[[Sequence[Image]], list[Floats]]:
        """Load a network from its blueprint, and return the function that runs it there."""
        name = self._call(blueprint)

        def run(images: Sequence[Image]) -> list[Floats]:
            return self._call((name, len(images), images[0].shape), images)

        return run

    def _call(self, request: object, images: Sequence[Image] = ()) -> Any:
        idle = _idle_streams(self)
        try:
            stream = self._stream(idle)
            pickle.dump(request, stream)
            for image in images:
                stream.write(np.ascontiguousarray(image).data)
            stream.flush()
            answer = pickle.load(stream)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise ResourceError(_DIED) from error
        idle.append(stream)  # not after an interruption, as its answer may still come
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _stream(self, idle: list[BufferedRWPair]) -> BufferedRWPair:
        try:
            return idle.pop()
        except IndexError:
            return as_stream(Client(self.address, authkey=self.key))


def as_stream(connection: Connection) -> BufferedRWPair:
    """Return an authenticated connection as a file, which moves pixels without copying them."""
    with connection, socket.socket(fileno=socket.dup(connection.fileno())) as own:
        own.setblocking(True)
        return own.makefile("rwb")  # which keeps the socket open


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
def _idle_streams(server: GpuServer) -> list[BufferedRWPair]:
    return []


def start_server(name: str) -> tuple[Popen[bytes], GpuServer]:
    """Start a server for a torch device. It ends when its standard input is closed."""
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
