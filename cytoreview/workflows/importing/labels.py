"""Decides whether an imported label may take the place of the one that a cell has."""

from cytoreview.project.edit import Edit
from cytoreview.project.records import FROM_THE_WINDOW, Cell, LabelOrigin
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.importing.report import ImportReport


class LabelImporter:
    """An import replaces earlier imports, but a label given in the window only when told to."""

    def __init__(self, edit: Edit, report: ImportReport, replace: bool) -> None:
        self._edit = edit
        self._report = report
        self._replace = replace
        self._given: dict[int, str] = {}
        self._contradicted: list[str] = []
        self._kept: list[str] = []
        self._replaced: list[str] = []

    def give(self, cell_id: int, before: Cell | None, label: str, origin: LabelOrigin, place: str) -> None:
        if cell_id in self._given:
            if self._given[cell_id] != label:
                self._contradicted.append(place)
            return
        self._given[cell_id] = label
        if before and before.label == label:
            return
        if before and before.label_origin in FROM_THE_WINDOW and not self._replace:
            self._kept.append(place)
            return
        if before and before.label:
            self._replaced.append(place)
        self._edit.set_label(cell_id, label, origin)
        self._report.labels += 1

    def finish(self) -> None:
        self._warn(self._contradicted, "came twice with different labels; the first label was kept. Check")
        self._warn(self._replaced, "had another label, which was replaced and stays in the history. See")
        self._warn(
            self._kept,
            "kept a different label that was given in the window. To replace such labels, import again "
            f'with "Replace labels"{flag_hint("--replace-labels")}. See',
        )

    def _warn(self, places: list[str], sentence: str) -> None:
        if places:
            self._report.warnings.append(f"{counted(len(places), 'cell')} {sentence} {listed(places, 3)}.")
