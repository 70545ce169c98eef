"""What a table's headings say: which column holds what, in which unit, and which program wrote it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from cytoreview.exchange.grid import COLUMNS, column_name
from cytoreview.exchange.record_columns import ACCESSION_HEADINGS, PATIENT_HEADINGS, find_details
from cytoreview.measurements import MEASUREMENTS

Program = Literal["", "cytoreview", "imagej", "qupath"]
Shape = Literal["centre", "corners", "corner and size", "point and size"]

# Other headings for our columns, the likeliest first. They count only where the column itself is absent.
_IMAGE_HEADINGS = ("image_name", "image_file", "image_path", "image_filename", "file_name", "file", "img", "image_id")
_OTHER_HEADINGS = {"image": _IMAGE_HEADINGS, "patient": ("patient_id",), "specimen": ("specimen_id",)}
_LABEL_HEADINGS = (
    "class",
    "classification",
    "class_name",
    "class_label",
    "cell_class",
    "label_name",
    "cell_label",
    "labels",
    "category",
    "category_name",
)
# These may hold cells' labels, or something else, such as a patient's diagnosis or a kind of shape.
_DOUBTFUL_LABEL_HEADINGS = ("diagnosis", "cell_type", "grade", "type")
_SCORE_HEADINGS = ("score", "confidence", "conf")

_MICROMETRES_IN = {
    **dict.fromkeys(["μm", "âμm", "um", "micron", "microns", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["micrometers", "micrometres"], 1.0),
    "nm": 0.001,
    "mm": 1000.0,
    "cm": 10_000.0,
}
_FRACTION_IN = {"%": 0.01, "percent": 0.01, "norm": 1.0, "normalised": 1.0, "normalized": 1.0, "rel": 1.0}
_PIXELS = ("px", "pixel", "pixels")

_AXIS_NAMES = ("centroid", "centre", "center", "nucleus", "position", "pos", "coord", "coordinate", "c")
_CENTRES = (
    ("x", "y"),
    *((f"{name}x", f"{name}y") for name in _AXIS_NAMES),
    *((f"x{name}", f"y{name}") for name in _AXIS_NAMES),
    ("xm", "ym"),
    ("locationcenterx", "locationcentery"),
    # scikit-image and napari number the axes of an array, so x is the last.
    *((f"{name}{last}", f"{name}{last - 1}") for name in ("centroid", "axis") for last in (2, 1)),
)
_CORNERS = (
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("xtl", "ytl", "xbr", "ybr"),
    ("left", "top", "right", "bottom"),
)
_CORNERS_FROM_X_AND_Y = (("x", "y", "x2", "y2"), ("x", "y", "xmax", "ymax"))
_TOP_LEFTS = (*(corners[:2] for corners in _CORNERS), ("bx", "by"), ("bboxx", "bboxy"), ("boxx", "boxy"))
_SIZES = tuple(
    (prefix + width, prefix + height)
    for prefix in ("bbox", "box", "")
    for width, height in (("w", "h"), ("width", "height"))
)
_SIZE_NAMES = frozenset(name for names in _SIZES for name in names)

_IMAGEJ_MEASUREMENTS = frozenset(
    {"Area", "Mean", "StdDev", "Min", "Max", "Perim.", "Circ.", "Feret", "IntDen", "Major", "Slice", "Counter"}
    | {"Median", "Mode", "Skew", "Kurt", "%Area"}
)
_IMAGEJ_IN_ANY_CASE = ({"area", "mean", "x", "y"}, {"xm", "ym"}, {"bx", "by"})
_CELL_COUNTERS_COLUMNS = frozenset({"Type", "Slice", "X", "Y", "Value"})
_QUPATH_CENTROID = re.compile(r"Centroid X (.{0,2}m|px)")
_QUPATH_COLUMNS = frozenset({"objectid", "objecttype", "parent", "roi"})
_EXPORTED = frozenset(
    {
        "reader",
        "predicted",
        "model",
        "prevalence",
        "split",
        "cascade_stage",
        "detection_score",
        *(measurement.column for measurement in MEASUREMENTS.values()),
        "outline_origin",
        "outline_flags",
        "in_cluster",
        "reference_cell_id",
        "criteria_met",
        "paris_suggestion",
        "cell_type",
        "priority",
        "cluster_id",
        "worksheet_remarks",
        "flagged",
        "unfamiliar",
    }
)
_MARKS_OF_A_SUMMARY = frozenset({"status", "suspicion", "table", "path"})


@dataclass(frozen=True)
class Unit:
    """A value in the table, times `factor`, is in micrometres, pixels or fractions of the picture."""

    kind: Literal["unstated", "pixels", "micrometres", "fractions"] = "unstated"
    factor: float = 1.0


@dataclass(frozen=True)
class Position:
    """The columns that place a cell: two for a point, and two more for a box's far corner or its size."""

    shape: Shape
    places: tuple[int, ...]
    unit: Unit
    unit_place: int | None = None  # of a column that names the unit


@dataclass(frozen=True)
class Columns:
    headings: Sequence[str]
    places: dict[str, int]  # of the text columns, by the names in `TableRow`
    position: Position | None
    program: Program
    has_doubtful_label: bool
    details: dict[str, int] = field(default_factory=dict)  # of patients and specimens, as `DETAIL_HEADINGS` names them

    @cached_property
    def names(self) -> list[str]:
        return [column_name(heading) for heading in self.headings]

    @property
    def is_complete(self) -> bool:
        """Whether they make a cell table or a patients table."""
        if self.position:
            return "image" in self.places
        if {"x", "y"} & set(self.names):
            return False
        if "image" in self.places:
            return bool({"patient", "label", "accession"} & self.places.keys())
        names = {"patient", "accession"} & self.places.keys()
        return bool(names and self.details)

    @property
    def used(self) -> set[int]:
        used = {*self.places.values(), *self.details.values()}
        if self.position:
            used.update(self.position.places)
            if self.position.unit_place is not None:
                used.add(self.position.unit_place)
        return used

    def find(self, *names: str) -> int | None:
        return _find([_packed(heading) for heading in self.headings], names)

    def is_ours(self, place: int) -> bool:
        """Whether CytoReview wrote this column for people to read, so that nobody expects it to come back in."""
        names = self.names
        if place >= len(names):
            return False
        if _MARKS_OF_A_SUMMARY.issubset(names):
            return True
        return self.program == "cytoreview" and (names[place] in _EXPORTED or names[place].startswith("p_"))


def header_score(row: Sequence[str]) -> int:
    """Highest for a usable header; otherwise the number of known columns, to find the nearest miss."""
    columns = recognise(row)
    if columns.is_complete:  # of several sheets, the one that names the images goes first
        return len(COLUMNS) if "image" in columns.places else len(COLUMNS) - 1
    known = set(COLUMNS.intersection(columns.names))
    if columns.position:
        known |= {"x", "y"}
    return len(known)


def recognise(headings: Sequence[str]) -> Columns:
    names = [column_name(heading) for heading in headings]
    packed = [_packed(heading) for heading in headings]
    places = {name: names.index(name) for name in COLUMNS.intersection(names) - {"x", "y"}}

    def take(column: str, others: Sequence[str]) -> None:
        if column not in places and (place := _find(packed, others)) is not None:
            places[column] = place

    for column, others in _OTHER_HEADINGS.items():
        take(column, others)
    program = _program(headings, packed, places)
    position = _position(headings, program)
    if program == "imagej":
        take("slice", ["z_pos", "slice"])  # the Cell Counter's "Slice" counts channels too
        if position and _CELL_COUNTERS_COLUMNS.issubset(headings):
            position = replace(position, unit=Unit("pixels"))  # whatever the picture's scale
        if "image" not in places and "label" in places:
            places["image"] = places.pop("label")  # ImageJ's "Label" is the image's title
    if program == "qupath":
        take("cell_id", ["object_id"])
        take("focal_plane", ["z_index", "z"])
    if position and position.shape in ("corners", "corner and size"):
        take("score", _SCORE_HEADINGS)

    details = {} if position or program else find_details(packed)
    has_accession = _find(packed, ACCESSION_HEADINGS.split()) is not None
    names_cells = "image" in places and _find(packed, ("label", *_LABEL_HEADINGS)) is not None
    if not (position or program or names_cells) and (has_accession or "birth_date" in details):
        take("patient", PATIENT_HEADINGS.split())

    has_doubtful_label = False
    lists_patients = "patient" in places or (has_accession and "image" not in places)
    if position or not lists_patients:  # in a list of patients, a class or a diagnosis is the patient's
        take("label", _LABEL_HEADINGS)
        if "label" not in places and program != "cytoreview":
            take("label", _DOUBTFUL_LABEL_HEADINGS)
            has_doubtful_label = "label" in places
    if position or program or ("label" in places and not lists_patients):  # there, a "name" is not a person's
        return Columns(headings, places, position, program, has_doubtful_label)
    take("accession", ACCESSION_HEADINGS.split())
    if "image" not in places and details:
        places.pop("label", None)  # with no image it is no cell's
    return Columns(headings, places, position, program, has_doubtful_label, details)


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", heading.casefold())


def _packed(heading: str) -> str:
    """Equal for `Class name`, `class_name` and `className`."""
    return "".join(_words(heading))


def _find(packed: Sequence[str], names: Sequence[str]) -> int | None:
    for name in names:
        if name.replace("_", "") in packed:
            return packed.index(name.replace("_", ""))
    return None


def _program(headings: Sequence[str], packed: Sequence[str], places: dict[str, int]) -> Program:
    if "label_origin" in places or ("cell_id" in places and "predicted" in packed):
        return "cytoreview"
    if _QUPATH_COLUMNS.intersection(packed) and any(name.startswith("centroidx") for name in packed):
        return "qupath"
    as_written = [heading.strip() for heading in headings if heading.strip()]
    if "Image" in as_written and any(map(_QUPATH_CENTROID.fullmatch, as_written)):  # with only some columns ticked
        return "qupath"
    if {"XM", "YM"}.issubset(as_written) or {"BX", "BY"}.issubset(as_written):
        return "imagej"
    label_may_be_title = "label" in places and "image" not in places
    if label_may_be_title and any(each.issubset(packed) for each in _IMAGEJ_IN_ANY_CASE):
        return "imagej"
    if {"X", "Y"}.issubset(as_written):
        starts_with_title = as_written[0] == "Label" and "image" not in places
        has_only_centroids = not headings[0].strip() and set(as_written) <= {"Image", "X", "Y"}  # after row numbers
        if starts_with_title or has_only_centroids or _IMAGEJ_MEASUREMENTS.intersection(as_written):
            return "imagej"
    return ""


def unit_named(text: str) -> Unit:
    return _split_unit(f"x {text}")[1]


def is_unit(text: str) -> bool:
    return _packed(text) in (*_PIXELS, *_MICROMETRES_IN, *_FRACTION_IN)


def _split_unit(heading: str) -> tuple[str, Unit]:
    """`Centroid X µm` is `centroidx`, in micrometres."""
    words = _words(heading)
    if len(words) > 1:
        name = "".join(word for word in words[:-1] if word != "in")
        if words[-1] in _PIXELS:
            return name, Unit("pixels")
        if words[-1] in _MICROMETRES_IN:
            return name, Unit("micrometres", _MICROMETRES_IN[words[-1]])
        if words[-1] in _FRACTION_IN:
            return name, Unit("fractions", _FRACTION_IN[words[-1]])
    return "".join(words), Unit()


def _position(headings: Sequence[str], program: Program) -> Position | None:
    by_unit: dict[Unit, dict[str, int]] = {Unit("pixels"): {}, Unit(): {}}  # of several, these need no pixel size
    for place, heading in enumerate(headings):
        name, unit = _split_unit(heading)
        if name not in ("bboxx", "bboxy", "boxx", "boxy"):
            name = re.sub(r"^b?box(?=[xy]|left|top|right|bottom)", "", name)
        by_unit.setdefault(unit, {}).setdefault(name, place)
    # A unit is often written only once, so a width and a height without one share that of their position.
    sizes = {name: place for name, place in by_unit[Unit()].items() if name in _SIZE_NAMES}
    candidates = [_position_among(sizes | places, unit, program) for unit, places in by_unit.items()]
    found = [position for position in candidates if position]
    for position in found:
        if column_name(headings[position.places[0]]) == "x":
            return position
    return found[0] if found else None


def _position_among(places: dict[str, int], unit: Unit, program: Program) -> Position | None:
    def first(choices: Sequence[tuple[str, ...]]) -> tuple[int, ...]:
        for names in choices:
            if all(name in places for name in names):
                return tuple(places[name] for name in names)
        return ()

    is_polygon = "x3" in places or {"x0", "x1", "x2"} <= places.keys()
    is_multi_measure = "area1" in places or "mean1" in places  # ImageJ's, where X1 and X2 are of two selections
    corners = () if is_polygon or is_multi_measure else first(_CORNERS)
    if not corners and not is_polygon and "x1" not in places and (box := first(_CORNERS_FROM_X_AND_Y)):
        return Position("corners", box, unit)
    size = () if corners else first(_SIZES)  # beside two corners, a width and a height are the picture's
    top_left = first(_TOP_LEFTS)
    if centre := first(_CENTRES):
        may_be_corner = size and not top_left and not program and centre == first([("x", "y")])
        return Position("point and size" if may_be_corner else "centre", centre + size, unit)
    if corners:
        return Position("corners", corners, unit)
    if top_left and size and not is_polygon:
        return Position("corner and size", top_left + size, unit)
    return None
