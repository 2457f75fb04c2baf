"""Redaction, which writes copies of videos and photos with all but the chosen faces covered.

docs/redaction.md explains how it works.
"""

from pml_face.redaction.added_boxes import Added
from pml_face.redaction.results import Doubt, Redacted, Visible
from pml_face.redaction.run import redact

__all__ = ["Added", "Doubt", "Redacted", "Visible", "redact"]
