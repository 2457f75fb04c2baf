"""The web app and the HTTP API, which need the `serve` extra."""

from pml_face.server.app import create_app
from pml_face.server.serve import serve

__all__ = ["create_app", "serve"]
