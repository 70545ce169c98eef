"""Which images to screen, what their tables are called, and whose they are."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cytoreview.errors import UserError
from cytoreview.exchange.tables import read_table
from cytoreview.imaging.opening import IMAGE_SUFFIXES
from cytoreview.imaging.scanner_slide import series_of
from cytoreview.project.paths import unique_names
from cytoreview.wording import counted, listed
from cytoreview.workflows.image_lookup import ImageLookup
from cytoreview.workflows.import_files import absolute, files_under, is_text
from cytoreview.workflows.outcomes import ScreeningOutcome, ScreenRequest
from cytoreview.workflows.screening.records import SUMMARY, Result
from training.events import Progress, Work


def list_images(request: ScreenRequest, earlier: Mapping[str, Result], outcome: ScreeningOutcome) -> Work[list[Result]]:
    """A named file is always listed, so that the summary says what became of it."""
    files: dict[object, Path] = {}
    for given in map(absolute, map(Path, request.paths)):
        found = files_under(given, {Path(request.out).resolve()}, outcome.problems) if given.is_dir() else [given]
        for path in found:
            yield Progress("Looking for images")
            if not is_text(path):
                outcome.problems.append(f"{str(path)!a} has a name in an unknown encoding. Rename the file.")
            elif path == given or path.suffix.lower() in IMAGE_SUFFIXES:
                files.setdefault((path.parent, series_of(path) or path.name), path)
    if not files:
        raise UserError(f"There is no image or slide in {listed(request.paths, 3)}. Choose another folder.")
    paths = list(dict.fromkeys([*map(str, files.values()), *earlier]))
    names = unique_names({key: Path(path) for key, path in enumerate(paths)})
    taken, images = {SUMMARY, *(each.table.casefold() for each in earlier.values())}, []
    for key, file in enumerate(paths[: len(files)]):
        table = earlier[file].table if file in earlier else _table_name(names[key], taken)
        taken.add(table.casefold())
        images.append(Result(file, names[key], table))
    if request.patients:
        return _with_patients(images, Path(request.patients), outcome)
    return [
        replace(e, patient=earlier[e.path].patient, specimen=earlier[e.path].specimen) if e.path in earlier else e
        for e in images
    ]


def _table_name(name: str, taken: set[str]) -> str:
    """The image's, with its folders if the name needs them, and with its extension or a number where names clash."""
    flat = PurePosixPath("_".join(part.strip(":\\/") for part in PurePosixPath(name).parts).lstrip("._") or "image")
    options = itertools.chain([f"{flat.stem}.csv", f"{flat}.csv"], (f"{flat} ({n}).csv" for n in itertools.count(2)))
    return next(each for each in options if each.casefold() not in taken)


def _with_patients(images: list[Result], path: Path, outcome: ScreeningOutcome) -> list[Result]:
    table = read_table(path)
    if "patient" not in table.columns:
        raise UserError(f'{path} has no "patient" column. Add one beside "image".')
    lookup = ImageLookup({Path(each.path): key for key, each in enumerate(images)})
    found, _ = lookup.find_all(dict.fromkeys(row.image for row in table.rows), absolute(path).parent)
    outcome.problems += table.problems
    for row in table.rows:
        if len(found[row.image]) > 1:
            outcome.problems.append(f"{path}, row {row.number}: several images are called {row.image}. Add its folder.")
        elif found[row.image] and row.patient:
            (key,) = found[row.image]
            if images[key].patient not in ("", row.patient):
                outcome.problems.append(
                    f"{path}, row {row.number}: {row.image} has another patient already. Correct one."
                )
            else:
                images[key] = replace(images[key], patient=row.patient, specimen=row.specimen)
    if anonymous := sum(not each.patient for each in images):
        outcome.warnings.append(f"{path} gives no patient for {counted(anonymous, 'image')}.")
    return images
