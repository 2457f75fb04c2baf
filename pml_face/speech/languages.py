"""Normalisation of the language names and codes in flags, containers and subtitle file names."""

import re
from contextlib import suppress

import langcodes
from faster_whisper.tokenizer import _LANGUAGE_CODES

from pml_face.errors import UsageError

_WHISPERS = {langcodes.Language.get(code).language: code for code in _LANGUAGE_CODES}
_WHISPERS |= {"nb": "no", "cmn": "zh"}


def language_of(tag: str | None) -> str | None:
    """Normalise a tag such as `ger`, `de-orig` or `German` to a code, Whisper's if it has one."""
    text = (tag or "").strip().lower()
    code = re.split(r"[-_]", text)[0]
    if re.fullmatch(r"[a-z]{2,3}", code) and langcodes.tag_is_valid(code):
        found = langcodes.Language.get(code).language
        return _WHISPERS.get(found, found)
    for name in (text, re.split(r"[-_(\[]", text)[0]):
        with suppress(LookupError):
            # Many ordinary words are also names of rare languages, so only Whisper's count.
            return _WHISPERS[langcodes.find(name).language]
    return None


def whisper_code(tag: str) -> str:
    """Return Whisper's code for the language that the user has named."""
    if (code := language_of(tag)) is None or code not in _LANGUAGE_CODES:
        raise UsageError(f"Whisper knows no language {tag!r}; give a code such as en or de")
    return code
