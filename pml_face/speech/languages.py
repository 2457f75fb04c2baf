"""Languages, as users, containers and the names of subtitle files spell them."""

import re
from contextlib import suppress

import langcodes
from faster_whisper.tokenizer import _LANGUAGE_CODES

from pml_face.errors import UsageError

_WHISPERS = {langcodes.Language.get(code).language: code for code in _LANGUAGE_CODES}
_WHISPERS |= {"nb": "no", "cmn": "zh"}


def language_of(tag: str | None) -> str | None:
    """Return one code for `de`, `ger`, `de-orig` and `German`. It is Whisper's, if it has one."""
    text = (tag or "").strip().lower()
    code = re.split(r"[-_]", text)[0]
    if re.fullmatch(r"[a-z]{2,3}", code) and langcodes.tag_is_valid(code):
        found = langcodes.Language.get(code).language
        return _WHISPERS.get(found, found)
    for name in (text, re.split(r"[-_(\[]", text)[0]):
        with suppress(LookupError):
            # Many words are the name of some small language, so only Whisper's count.
            return _WHISPERS[langcodes.find(name).language]
    return None


def whisper_code(tag: str) -> str:
    """Return Whisper's code for the language that the user has named."""
    if (code := language_of(tag)) is None or code not in _LANGUAGE_CODES:
        raise UsageError(f"Whisper knows no language {tag!r}; give a code such as en or de")
    return code
