"""Turn the bytes of a text file into text, in whichever encoding it was saved."""

import codecs
import re
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.grid import NotATable

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
# UTF-8's accented letters, dashes and quotes. Read as Windows-1252 they are nonsense, such as "Ã©".
_SURELY_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def decode_text(path: Path, data: bytes) -> str:
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in data and encoding == "utf-8":
            raise _not_text(path, data[: data.index(0)].count(b"\n") + 1) from error
        if encoding != "utf-8" or data.startswith(codecs.BOM_UTF8) or _SURELY_UTF8.search(data):
            raise _bad_character(path, data, encoding, error) from error
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError as second:
            raise _bad_character(path, data, encoding, second) from second
    if "\0" in text:
        raise _not_text(path, text[: text.index("\0")].count("\n") + 1)
    return text.lstrip("\ufeff")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte beside each Latin letter.
    start = data[:2000]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _not_text(path: Path, row: int) -> NotATable:
    return NotATable(
        f"{path}, row {row} holds data that is not text, so the file is damaged or is not a table. "
        "Save it again as CSV or .xlsx."
    )


def _bad_character(path: Path, data: bytes, encoding: str, error: UnicodeDecodeError) -> UserError:
    line = data[: error.start].decode(encoding, "replace").count("\n") + 1
    return UserError(
        f"{path}, row {line}: a character is damaged, or in an unknown or mixed text encoding. "
        'Check that row, then save the file as "CSV UTF-8".'
    )
