"""Copies in which only those who agreed can be recognised. docs/redaction.md explains how."""

from pml_face.redaction.added_boxes import Added
from pml_face.redaction.results import Doubt, Redacted, Visible
from pml_face.redaction.run import redact

__all__ = ["Added", "Doubt", "Redacted", "Visible", "redact"]
