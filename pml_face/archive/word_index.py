"""The normalising of spoken words, for the full-text index and for checksums."""

import re
import unicodedata
import zlib

from pml_face.names import with_plain_letters, without_accents

# Scripts that put no spaces between words: Thai to Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff])")
_HANGUL = re.compile("([\uac00-\ud7a3])")
_MIN_CHECKSUM_WORDS = 4


def checksum(text: str) -> int | None:
    """Return the CRC-32 of a line's words, or None if they are so few that anybody may say them."""
    words = _words(text).split()
    return zlib.crc32(" ".join(words).encode()) if len(words) >= _MIN_CHECKSUM_WORDS else None


def fts_query(says: str) -> str:
    """Return an FTS5 query that requires every word of `says`.

    Each word is quoted and has only letters and digits, so none can act as an operator.
    """
    words = (word for word in says.split() if _words(word).strip())
    # The second spelling is that of a format-2 index, which a read-only disk keeps.
    return " AND ".join(f'("{searchable(word)}" OR "{_words(word)}")' for word in words)


def searchable(text: str) -> str:
    """Normalise text for the full-text index.

    Korean attaches particles to words, so each Hangul syllable becomes a separate token.
    """
    return _HANGUL.sub(r" \1 ", with_plain_letters(_words(text)))


def _words(text: str) -> str:
    """Strip accents and punctuation, and split scripts without spaces into characters.

    Stored checksums depend on this, so it must not change.
    """
    letters = (c if unicodedata.category(c)[0] in "LNM" else " " for c in without_accents(text))
    return _UNSPACED.sub(r" \1 ", "".join(letters))
