"""People's names."""

import re
import unicodedata
from collections.abc import Sequence

from pml_face.errors import UsageError


def person_name(text: str) -> str:
    """The one spelling of a name, however a keyboard or a file system composed and spaced it."""
    name = " ".join(unicodedata.normalize("NFC", printable(text)).split())
    if not name:
        raise UsageError("a person's name cannot be empty")
    return name


def printable(text: str) -> str:
    """Spell out the bytes of a file name that are not Unicode, so that it can be written."""
    return text.encode(errors="backslashreplace").decode()


def without_secrets(text: str) -> str:
    """Hide the password and the query of any URL in it. A path has lost the second slash."""
    text = re.sub(r"(?i)\b((?:https?|rt[sm]ps?|ftp|srt):/+[^/:\s]*):.*@", r"\1:***@", text)
    text = re.sub(r"(?i)\b([a-z][a-z\d+]+://)[^/:\s]*(:\S*)?(?<!:\*\*\*)@", r"\1***@", text)
    return re.sub(
        r"(?i)\b((?:https?|rt[sm]ps?|ftp|srt):/\S*?[?;&=])\S*[^\s:;,.'\"\]]", r"\1***", text
    )


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 clip`, `2 clips`."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listing(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
