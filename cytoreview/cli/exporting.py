"""Commands that write the cells out."""

from pathlib import Path
from typing import Annotated

import typer

from cytoreview.cli.console import report, run, watching
from cytoreview.cli.options import JsonFlag, ProjectArgument
from cytoreview.project.store import Project
from cytoreview.wording import counted

_ANNOTATION_FORMATS = ("geojson", "labelme", "coco", "voc", "yolo", "asap")


def export(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The file or folder to write.")],
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="csv, tsv, xlsx, geojson, labelme, coco, voc, yolo, asap, folders, masks or npz. "
            "[default: by OUT's extension]",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write the cells as a table, or for another tool.

    folders is a picture of each cell, by class. masks is a PNG of the outlines on each image. npz is a crop set for
    a training server.
    """
    from cytoreview.workflows.exporting.cell_table import FORMATS

    by_extension = "coco" if out.suffix.lower() == ".json" else out.suffix.removeprefix(".")
    file_format = (file_format or by_extension).lower()
    known = (*FORMATS, *_ANNOTATION_FORMATS, "folders", "masks", "npz")
    if file_format not in known:
        raise typer.BadParameter(f"Give OUT one of these extensions, or name the format: {', '.join(known)}.")
    with Project(project, upgrade=file_format == "npz") as opened:  # a crop set records how it split the patients
        cells, warnings = _write(opened, out, file_format)
    _report_written(as_json, out, cells, warnings)


def _write(project: Project, out: Path, file_format: str) -> tuple[int, list[str]]:
    """Returns how many cells were written, and the warnings. Each format loads only what it needs."""
    if file_format == "npz":
        from cytoreview.workflows.models.crop_sets import export_crop_set

        return run(export_crop_set(project, out))
    if file_format == "folders":
        from cytoreview.workflows.exporting.annotations import export_folders

        return run(export_folders(project, out))
    if file_format == "masks":
        from cytoreview.workflows.common.mask_files import export_masks

        return run(export_masks(project, out))
    if file_format in _ANNOTATION_FORMATS:
        from cytoreview.workflows.exporting.annotations import export_annotations

        return run(export_annotations(project, out, file_format))
    from cytoreview.workflows.exporting.cell_table import export_table

    with watching() as show:
        return export_table(project, out, file_format, show)


def share(
    project: ProjectArgument,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Export the labelled cells for people outside the lab.

    Patient ids, file names, image metadata and slide labels stay behind.
    """
    from cytoreview.workflows.exporting.sharing import export_for_sharing

    with Project(project, upgrade=False) as opened:
        cells, warnings = run(export_for_sharing(opened, out))
    _report_written(as_json, out, cells, warnings)


def _report_written(as_json: bool, out: Path, cells: int, warnings: list[str]) -> None:
    document = {"file": str(out), "cells": cells, "warnings": warnings}
    report(as_json, document, f"Wrote {counted(cells, 'cell')} to {out}.", warnings)
