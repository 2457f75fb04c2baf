"""Normalising people's names, and formatting counts, lists and URLs for messages."""

import re
import unicodedata
from collections.abc import Container, Sequence

from pml_face.errors import UsageError
from pml_face.limits import MAX_NAME_LENGTH

# What pasted text brings along unseen: soft hyphens, zero-width spaces and marks of direction.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_JOINERS = "\u200c\u200d"  # these shape the letters on both sides, as in Persian
# Unicode counts these among letters and symbols, but they draw nothing.
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")
_PLAIN_LETTERS = str.maketrans(
    dict(zip("łđðøħıŧŋəɓɗƙƴ", "lddohitnebdky", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)


def person_name(text: str) -> str:
    """Return a name in canonical form: Unicode NFC, with single spaces."""
    name = " ".join(unicodedata.normalize("NFC", printable(text)).split())
    if not name:
        raise UsageError("a person's name cannot be empty")
    return name


def new_name(text: str) -> str:
    """Clean and validate a name that is about to be stored.

    Files of earlier releases may hold names that this would reject.
    """
    name = person_name(_INVISIBLE.sub("", text).strip().strip(_JOINERS))
    if len(name) > MAX_NAME_LENGTH:
        raise UsageError(f"a name may have up to {MAX_NAME_LENGTH} characters, not {len(name)}")
    kinds = [unicodedata.category(each) for each in name if each not in _BLANKS]
    if "Cc" in kinds:
        raise UsageError(f"the name {name!r} holds a control character")
    if not any(kind[0] in "LNPS" or kind in ("Co", "Cn") for kind in kinds):
        raise UsageError(f"the name {name!a} has no character that can be seen")
    return name


def spelling_among(known: Container[str], text: str) -> str:
    """Return the known name that the text means, or else the text as a validated new name."""
    return name if (name := person_name(text)) in known else new_name(text)


def without_accents(text: str) -> str:
    """Fold case and accents, for a search."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def with_plain_letters(folded: str) -> str:
    """Replace the Latin letters that Unicode does not decompose, such as ł, with ASCII."""
    return folded.translate(_PLAIN_LETTERS)


def printable(text: str) -> str:
    """Escape the bytes of a file name that are not valid Unicode, so that it can be written."""
    return text.encode(errors="backslashreplace").decode()


def without_secrets(text: str) -> str:
    """Mask the password and the query of any URL in a text.

    This includes a URL that lost its second slash by being treated as a path.
    """
    text = re.sub(r"(?i)\b((?:https?|rt[sm]ps?|ftp|srt):/+[^/:\s]*):.*@", r"\1:***@", text)
    text = re.sub(r"(?i)\b([a-z][a-z\d+]+://)[^/:\s]*(:\S*)?(?<!:\*\*\*)@", r"\1***@", text)
    return re.sub(
        r"(?i)\b((?:https?|rt[sm]ps?|ftp|srt):/\S*?[?;&=])\S*[^\s:;,.'\"\]]", r"\1***", text
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as `1 clip` or `2 clips`."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def counted_items(videos: int, photos: int) -> str:
    """Return a phrase such as `2 videos`, `1 photo` or `2 videos and 1 photo`."""
    parts = [counted(videos, "video")] * bool(videos or not photos)
    return " and ".join(parts + [counted(photos, "photo")] * bool(photos))


def listing(names: Sequence[str], most: int = 5) -> str:
    """Join up to `most` names and count the rest, as in `a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
