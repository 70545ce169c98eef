"""Commands that bring files in, or say what they hold."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cytoreview.cli.console import report, run
from cytoreview.cli.options import (
    DatesOption,
    EncodingOption,
    JsonFlag,
    MppOption,
    PatientsOption,
    ProjectArgument,
    with_wildcards,
)
from cytoreview.errors import EXPECTED_ERRORS, UserError, explain
from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import DATABASE_NAME, Project, default_reader, is_project
from cytoreview.wording import counted

if TYPE_CHECKING:
    from cytoreview.workflows.importing.report import ImportReport


def import_files(
    project: ProjectArgument,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="PATH...", help="Images, folders, tables and annotation files.")
    ] = None,
    cells: Annotated[
        bool, typer.Option("--cells", help="Each image is one cell, labelled by its folder's name.")
    ] = False,
    patients: PatientsOption = None,
    masks: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="PNGs named like the images: 0 background, 1 cytoplasm, 2 nucleus."),
    ] = None,
    mpp: MppOption = None,
    label_map: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="OLD=NEW", help='Read the class OLD as NEW: a label, "unlabelled" or "skip". Repeatable.'
        ),
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="The image for an annotation file that names none.")
    ] = None,
    frame: Annotated[
        Literal["upright", "stored"] | None,
        typer.Option(
            help="A camera may store a photograph sideways, with a note (EXIF) to turn it. Say whether the marks were "
            "made on it as displayed, or as stored."
        ),
    ] = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    replace_labels: Annotated[
        bool, typer.Option("--replace-labels", help="Also replace labels and outlines that were given in the window.")
    ] = False,
    reader: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose labels these are. [default: your login name]")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Add images, folders, tables and annotations. Makes the project if need be."""
    from cytoreview.workflows.importing.report import ImportOptions
    from cytoreview.workflows.importing.run import import_paths

    paths = with_wildcards(paths or [])
    mapping = parse_map(label_map or [])
    if not paths and not patients and not masks:
        raise typer.BadParameter("Name at least one image, folder or table.", param_hint="PATH")
    options = ImportOptions(
        single_cells=cells,
        patients_table=patients,
        mpp=mpp,
        label_map=mapping,
        replace_labels=replace_labels,
        masks_folder=masks,
        image=image,
        frame=frame,
        encoding=encoding,
        dates=dates,
    )
    exists = is_project(project) or project.name == DATABASE_NAME
    if not exists and paths and not any(path.exists() for path in paths):
        raise UserError(f"{paths[0]} does not exist. Check its name, and that its drive is connected.")
    if not exists:  # an empty project left behind would stand in the way of `new --classes`
        options.check(LabelScheme())
    reader = (reader or "").strip() or default_reader()
    open_project = Project.create if paths and not exists else Project
    with open_project(project) as opened:
        result = run(import_paths(opened, paths, options, reader))
        words = result.summary
        if result.waiting_model:
            words += f" {_score_the_rest(opened, Path(result.waiting_model), result)}"
    if result.left_out:
        words += f" Passed over {counted(len(result.left_out), 'file')}; --json lists each, with the reason."
    document = asdict(result)
    del document["waiting_model"]
    report(as_json, document, words, result.warnings, result.problems)


def _score_the_rest(project: Project, model_file: Path, result: "ImportReport") -> str:
    """Returns how it went. The import stands in any case."""
    from cytoreview.workflows.models.predict import predict

    try:
        scored = run(predict(project, model_file, only_unscored=True))
    except EXPECTED_ERRORS as error:
        result.problems.append(explain(error))
    else:
        result.problems += scored.problems
        if scored.in_use:
            return f"The model that screened them has scored {counted(scored.cells, 'more cell')}, and is now in use."
    result.problems.append(
        "The model that screened these cells is not in use, so the worklist lacks their scores. Correct the problem, "
        'and then put the model in use with "cytoreview models --use".'
    )
    return "The last model stays in use."


def parse_map(texts: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for text in texts:
        old, _, new = map(str.strip, text.rpartition("="))
        if not old or not new:
            raise typer.BadParameter("Write it as OLD=NEW, such as benign=normal.", param_hint="--map")
        mapping[old] = new
    return mapping


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An image, a table or an annotation file.")],
    preview: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Write an image as it is displayed.")] = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what a file holds, without a project."""
    from cytoreview.workflows.importing.inspection import inspect_file

    held = inspect_file(file, preview, encoding, dates)
    if "format" in held:
        classes = (f"  {name or '(no class)'}: {count:,}" for name, count in held["classes"].items())
        words = "\n".join([f"{held['format']}: {counted(held['objects'], 'object')}", *classes])
    else:
        scale = f"{held['mpp']:g} µm per pixel" if held["mpp"] else "scale unknown"
        words = f"{held['width']:,} by {held['height']:,} pixels, {counted(held['planes'], 'plane')}, {scale}"
    report(as_json, held, words, held.get("warnings", ()), held.get("problems", ()))
