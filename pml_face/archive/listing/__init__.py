"""Read-only lists of the archive's people, tracks and files."""

from pml_face.archive.listing.files import has_words
from pml_face.archive.listing.lister import Lister
from pml_face.archive.listing.people import Presence

__all__ = ["Lister", "Presence", "has_words"]
