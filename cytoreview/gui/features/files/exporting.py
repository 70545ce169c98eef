"""Exporting from the window."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from cytoreview.gui.feature import Host
from cytoreview.gui.features.files.annotations_dialog import ExportDialog
from cytoreview.gui.state.modal_work import ModalWork
from cytoreview.gui.widgets.messages import FindingsDialog
from cytoreview.gui.widgets.saving import ask_where
from cytoreview.project.store import Project
from cytoreview.wording import counted
from cytoreview.workflows.exporting.cell_table import export_table
from training.events import Work, finish

_TABLE_FILTER = "CSV (*.csv);;Excel workbook (*.xlsx);;Crops for a training server (*.npz)"

Exported = tuple[int, list[str]]  # the number of cells, and warnings


def export_cell_table(host: Host) -> None:
    suffixes = (".csv", ".tsv", ".xlsx", ".npz")
    path = ask_where(host.widget, "Export the cell table", "cells.csv", _TABLE_FILTER, suffixes)
    if path is None:
        return
    modal = ModalWork(host.widget, host.project.session, "Exporting", "The table was not exported")

    def export(project: Project) -> Exported:
        from cytoreview.workflows.models.crop_sets import export_crop_set

        if path.suffix.lower() == ".npz":
            return finish(export_crop_set(project, path), modal.watch)
        return export_table(project, path, watch=modal.watch)

    modal.call(export, partial(_exported, host, path))


def export_for_another_tool(host: Host) -> None:
    ExportDialog(host.widget, partial(export_to_folder, host))


def export_to_folder(host: Host, kind: str) -> None:
    """`kind` is masks, folders, sharing, or a format of annotations."""
    chosen = QFileDialog.getExistingDirectory(host.widget, "The folder to export to")
    if not chosen:
        return
    folder = Path(chosen)

    def work(project: Project) -> Work[Exported]:
        from cytoreview.workflows.common.mask_files import export_masks
        from cytoreview.workflows.exporting.annotations import export_annotations, export_folders
        from cytoreview.workflows.exporting.sharing import export_for_sharing

        if export := {"masks": export_masks, "folders": export_folders, "sharing": export_for_sharing}.get(kind):
            return export(project, folder)
        return export_annotations(project, folder, kind)

    modal = ModalWork(host.widget, host.project.session, "Exporting", "The export failed")
    modal.run(work, partial(_exported, host, folder))


def _exported(host: Host, place: Path, result: Exported | None) -> None:
    if result is None:
        host.say("The export was cancelled.")
        return
    cells, warnings = result
    summary = f"Exported {counted(cells, 'cell')} to {place}."
    host.say(" ".join([summary, *warnings]))
    if warnings:  # the status bar cuts them short, and forgets them
        FindingsDialog(host.widget, "Exported, with warnings", summary, warnings)
