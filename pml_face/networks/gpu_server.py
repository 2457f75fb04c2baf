"""The GPU server: one process that holds the networks, and batches all workers' requests.

Workers then start without torch, the GPU holds each network once, and a batch can span clips.
`gpu_client` starts it as `python -m pml_face.networks.gpu_server DEVICE`.
"""

import os
import pickle
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing import AuthenticationError, Pipe
from multiprocessing.connection import Listener, wait
from pathlib import Path
from typing import Any

from pml_face.errors import PmlFaceError, ResourceError
from pml_face.networks.device import check_gpu
from pml_face.networks.gpu_channel import Channel

_BACKLOG = 256  # connections that may wait to be accepted


class Server:
    """Answers requests to check the GPU (None), to load a blueprint, and to run a network.

    The last kind is the network's name and the shape of the images, which are in the channel.
    """

    def __init__(self, device: str) -> None:
        self._device, self._networks = device, dict[str, Any]()
        self._fault: PmlFaceError | None = None
        try:
            check_gpu(device)
        except Exception as error:
            self._fault = self._for_client(error)

    def answer(self, requests: Iterable[tuple[Channel, Any]]) -> None:
        """Answer these requests, with one batch for all images of one network and one size."""
        batches = defaultdict[tuple[str, tuple[int, ...]], dict[Channel, Any]](dict)
        for channel, request in requests:
            if request is None or self._fault:
                _send(channel, self._fault)
            elif isinstance(request, tuple):
                name, shape = request
                (batches[name, shape[1:]][channel],) = channel.arrays([(shape, "u1")])
            else:
                self._reply([channel], self._load, request)
        for (name, _), images in batches.items():
            self._reply(list(images), self._run, name, images)

    def _reply(self, channels: list[Channel], job: Callable[..., list[Any]], *given: Any) -> None:
        try:
            answers = job(*given)
        except Exception as error:  # for the clients to raise
            answers = [self._for_client(error)] * len(channels)
        for channel, answer in zip(channels, answers, strict=True):
            _send(channel, answer)

    def _load(self, blueprint: Any) -> list[str]:
        from pml_face.networks.torch_network import TorchNetwork

        if blueprint.name not in self._networks:
            self._networks[blueprint.name] = TorchNetwork(blueprint, self._device)
        return [blueprint.name]

    def _run(self, name: str, images: dict[Channel, Any]) -> list[Any]:
        return list(map(Channel.write, images, self._networks[name].joined([*images.values()])))

    def _for_client(self, error: Exception) -> PmlFaceError:
        """Return an error that can be unpickled without torch, and that blames no clip."""
        if isinstance(error, PmlFaceError):
            return error
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        return ResourceError(f"device {self._device} failed ({cause}); try --device cpu")


def _send(channel: Channel, answer: object) -> None:
    with suppress(OSError):  # the client has gone, which the next read will show
        channel.connection.send(answer)


def serve(device: str, listener: Listener) -> None:
    """Answer all clients on this one thread, as others would contend for the interpreter lock."""
    channels: dict[Any, Channel] = {}
    arrivals, announcer = Pipe(duplex=False)

    def accept() -> None:
        while True:
            with suppress(AuthenticationError, EOFError, OSError):
                channel = Channel.accepted(listener.accept())
                channels[channel.connection] = channel
                announcer.send(None)

    threading.Thread(target=accept, daemon=True).start()
    server = Server(device)
    while True:
        requests = []
        for ready in wait([arrivals, *channels.copy()]):
            if ready is arrivals:
                arrivals.recv()
                continue
            try:
                requests.append((channels[ready], channels[ready].connection.recv()))
            except (EOFError, OSError):
                channels.pop(ready).close()
        server.answer(requests)


def main(device: str) -> None:
    """Listen on a local socket, print its address, and serve until the standard input closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = Listener(None, "AF_UNIX", _BACKLOG, authkey=pickle.load(sys.stdin.buffer))
    pickle.dump(address := listener.address, sys.stdout.buffer)
    sys.stdout.flush()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe again

    def exit_with_parent() -> None:
        sys.stdin.buffer.read()
        try:
            listener.close()
            Path(address).parent.rmdir()  # the socket's own folder
        finally:
            os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    serve(device, listener)


if __name__ == "__main__":
    main(sys.argv[1])
