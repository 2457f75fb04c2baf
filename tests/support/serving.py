"""A real `pml-face serve` on a free port of loopback."""

import json
import os
import signal
import subprocess

import httpx

from tests.support.commands import PML_FACE

TOKEN = "a-token-for-tests"


class Server:
    def __init__(self, file, *flags, scratch=None):
        self._command = [*PML_FACE, "serve", *map(str, [file, *flags]), "--json"]
        self._env = os.environ | {"PML_FACE_TOKEN": TOKEN}
        self._env |= {"TMPDIR": str(scratch)} if scratch else {}
        self.port = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [*self._command, "--port", str(self.port)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, env=self._env)
        self.link = json.loads(self._process.stdout.readline())["link"]
        self.port = httpx.URL(self.link).port
        self.address = f"http://127.0.0.1:{self.port}"
        self.client = self.new_client({"Authorization": f"Bearer {TOKEN}"})
        return self

    def stop(self):
        self.client.close()
        self._process.send_signal(signal.SIGINT)
        self._process.communicate()

    def restart(self):
        self.stop()
        self.start()

    def new_client(self, headers=None):
        return httpx.Client(base_url=self.address, headers=headers, timeout=120, trust_env=False)

    def upload(self, route, path, **fields):
        files = {"clip": (path.name, path.read_bytes())}
        return self.client.post(f"/api/{route}", files=files, data=fields)
