"""The GPU server: one process that holds the networks, and batches all workers' requests.

Workers then start without torch, the GPU holds each network once, and a batch can span clips.
`gpu_client` starts it as `python -m pml_face.networks.gpu_server DEVICE`.
"""

import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from io import BufferedRWPair
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any

from pml_face.errors import PmlFaceError, ResourceError
from pml_face.networks.device import check_gpu
from pml_face.networks.gpu_client import as_stream

_BACKLOG = 256  # connections that may wait to be accepted


class Batcher:
    """Runs jobs on one thread, with all the waiting items of a kind in one call.

    A job takes a list of items, and returns a result for each.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: dict[Hashable, tuple[Callable[..., Any], list[Any], list[Future[Any]]]] = {}

    def submit(self, kind: Hashable, job: Callable[..., Any], item: Any) -> Future[Any]:
        """Queue an item for the job of its `kind`, and return the future of its result."""
        with self._changed:
            _, items, futures = self._waiting.setdefault(kind, (job, [], []))
            items.append(item)
            futures.append(future := Future[Any]())
            self._changed.notify()
        return future

    def run_next(self) -> None:
        """Wait for an item, and run the kind that has waited longest."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting)
            job, items, futures = self._waiting.pop(next(iter(self._waiting)))
        try:
            results = job(items)
        except Exception as error:  # for the callers to raise
            for future in futures:
                future.set_exception(error)
        else:
            for future, result in zip(futures, results, strict=True):
                future.set_result(result)


class Server:
    """Answers requests to check the GPU, to load a network, and to run one."""

    def __init__(self, device: str) -> None:
        self.batcher, self._device, self._is_cuda = Batcher(), device, device.startswith("cuda")
        self._networks: dict[str, Any] = {}
        self._is_usable = self.batcher.submit(None, self._check, None)

    def serve(self, connection: Connection) -> None:
        """Answer one client's requests until it leaves."""
        with suppress(EOFError, OSError, pickle.UnpicklingError), as_stream(connection) as stream:
            self._is_usable.exception()  # torch is imported by one thread, and first
            while True:
                outcome = self._submit(pickle.load(stream), stream)
                error = outcome.exception()
                answer = self._for_client(error) if error else outcome.result()
                pickle.dump(answer, stream, pickle.HIGHEST_PROTOCOL)
                stream.flush()

    def _submit(self, request: Any, stream: BufferedRWPair) -> Future[Any]:
        if request is None or self._is_usable.exception():
            return self._is_usable
        if not isinstance(request, tuple):
            return self.batcher.submit(request.name, self._load, request)
        import torch

        name, count, shape = request
        # From pinned memory, which torch reuses, the GPU fetches the pixels by itself.
        images = torch.empty((count, *shape), dtype=torch.uint8, pin_memory=self._is_cuda)
        if stream.readinto(images.numpy().data) < images.numel():
            raise EOFError
        return self.batcher.submit((name, shape), self._networks[name].joined, images)

    def _check(self, requests: list[None]) -> list[None]:
        check_gpu(self._device)
        return requests

    def _load(self, blueprints: list[Any]) -> list[str]:
        from pml_face.networks.torch_network import TorchNetwork

        if (name := blueprints[0].name) not in self._networks:
            self._networks[name] = TorchNetwork(blueprints[0], self._device)
        return [name] * len(blueprints)

    def _for_client(self, error: BaseException) -> PmlFaceError:
        """Return an error that can be unpickled without torch, and that blames no clip."""
        if isinstance(error, PmlFaceError):
            return error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return ResourceError(f"device {self._device} failed ({cause}); try --device cpu")


def main(device: str) -> None:
    """Listen on a local socket, print its address, and serve until the standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    family = "AF_UNIX" if hasattr(socket, "AF_UNIX") else "AF_INET"  # on loopback
    listener = Listener(None, family, _BACKLOG, authkey=pickle.load(sys.stdin.buffer))
    pickle.dump(address := listener.address, sys.stdout.buffer)
    sys.stdout.flush()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe again
    server = Server(device)

    def accept() -> None:
        while True:
            with suppress(AuthenticationError, EOFError, OSError):
                _in_background(server.serve, listener.accept())

    def exit_with_parent() -> None:
        sys.stdin.buffer.read()
        try:
            listener.close()
            Path(address).parent.rmdir()  # the socket's own folder, where it has one
        finally:
            os._exit(0)

    _in_background(accept)
    _in_background(exit_with_parent)
    while True:
        server.batcher.run_next()


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


if __name__ == "__main__":
    main(sys.argv[1])
