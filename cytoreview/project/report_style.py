"""How a lab's reports look, and where they go."""

from typing import Literal

import msgspec

STOCK_PHRASES = (
    "Clinical correlation and cystoscopy are recommended.",
    "A repeat specimen is recommended.",
    "The specimen holds too few urothelial cells for a reliable assessment.",
    "Blood or inflammation obscures part of the specimen.",
    "Cells with the changes of polyomavirus infection are present.",
    "The changes may be due to recent treatment or instrumentation.",
)


class ReportStyle(msgspec.Struct, frozen=True):
    """It is stored as JSON, so a new field needs a default."""

    lab_name: str = ""
    address: str = ""  # and whatever else stands under the name
    logo: bytes = b""  # a PNG
    paper: Literal["A4", "Letter"] = "A4"
    has_appendix: bool = True
    phrases: tuple[str, ...] = STOCK_PHRASES
