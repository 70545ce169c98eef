"""The arguments and options that several commands take."""

import glob
import math
import os
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

from cytoreview.errors import UserError
from cytoreview.project.edit import check_mpp
from training.recipe import Combiner, DeviceChoice

_Numbers = TypeVar("_Numbers", float, list[float], None)


def finite(value: _Numbers) -> _Numbers:
    """Python reads "nan" and "inf" as numbers, and nan passes every range."""
    numbers = value if isinstance(value, list) else [value]
    if any(number is not None and not math.isfinite(number) for number in numbers):
        raise typer.BadParameter("That is not a number.")
    return value


def text_of(path: Path | None) -> str | None:
    """Requests hold paths as text."""
    return str(path) if path else None


def with_wildcards(paths: list[Path]) -> list[Path]:
    """Windows' shells leave * and ? to the program. Brackets stay as they are, since file names have them."""
    found = []
    for path in paths:
        is_pattern = any(sign in str(path) for sign in "*?") and not os.path.lexists(path)
        matches = glob.glob(str(path).replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        found += sorted(map(Path, matches)) or [path]
    return found


def _a_pixel_size(mpp: float | None) -> float | None:
    try:
        if mpp is not None:
            check_mpp(mpp)
    except UserError as error:
        raise typer.BadParameter(str(error)) from error
    return mpp


def _an_encoding(name: str | None) -> str | None:
    try:
        if name is not None:
            "text".encode(name)
    except (LookupError, UnicodeError) as error:
        raise typer.BadParameter("That is not an encoding's name. Try utf-8, windows-1250 or windows-1251.") from error
    return name


ProjectArgument = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project's folder.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
DeviceOption = Annotated[DeviceChoice, typer.Option(help="auto takes the GPU (cuda) if there is one.")]

MppOption = Annotated[
    float | None, typer.Option(metavar="X", callback=_a_pixel_size, help="The images' pixel size, in µm.")
]
PatientsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE",
        help="A table with the columns image, patient and, if wanted, specimen, accession and other details.",
    ),
]
DatesOption = Annotated[
    Literal["day-first", "month-first", "year-first"] | None,
    typer.Option(help="How to read a date such as 03/04/2024, where the rest of its column does not settle it."),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        callback=_an_encoding,
        help="The tables' text encoding, such as windows-1250. [default: told from the text]",
    ),
]

DetectorOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help='A detector file that train-detector wrote, or "standard". [default: the project\'s own, or else '
        "standard]",
    ),
]
NucleusOption = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        min=6,
        max=400,
        callback=finite,
        help="A typical nucleus's width in pixels, where the pixel size is unknown. [default: estimated]",
    ),
]
DetectorSensitivity = Annotated[
    float,
    typer.Option(
        metavar="X",
        min=0,
        max=1,
        callback=finite,
        help="How readily cells are found: 0 gives few false finds, and 1 misses few cells.",
    ),
]

FourCropFlag = Annotated[
    bool, typer.Option("--four-crop", help="Train on the quarters of each crop, as the paper does.")
]
CombinerOption = Annotated[Combiner, typer.Option(help="One weight per exit, or the paper's 1x1 convolutions.")]
DecreasingFlag = Annotated[bool, typer.Option("--decreasing-weights", help="Later exits' losses count less.")]
