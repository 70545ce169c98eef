"""What the Label menu does to save labels: the queue, pages of suggestions, look-alikes and checks."""

from collections.abc import Callable, Collection
from typing import NamedTuple, TypeVar

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from cytoreview.errors import explain
from cytoreview.gui.feature import Host, View
from cytoreview.gui.features.gallery.view import GalleryView
from cytoreview.gui.tasks.last_run import LastRun
from cytoreview.gui.widgets.keys import key_of
from cytoreview.gui.widgets.messages import show_error
from cytoreview.project.cell_columns import Ids
from cytoreview.project.edit import Edit
from cytoreview.review import label_choice
from cytoreview.review.label_choice import CellAppearance
from cytoreview.review.project_view import ProjectView
from cytoreview.wording import counted
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.models.spec import APPEARANCE, AppearanceRequest

_Result = TypeVar("_Result")
_QUEUE = "These cells will teach the model most. When they are labelled, the next ones come."
_ALIKE = "The cells that look most like the first, in size, colour and texture."
_CHECK = (
    "The model doubts these labels most, judging each cell without having learnt from it. The most doubtful come "
    "first. The model may be the one that is wrong."
)


class _Page(NamedTuple):
    """Cells that the gallery lists, and the label that the model suggests for them."""

    listed: tuple[int, ...]
    label: str


class LabelAids(QObject):
    def __init__(self, host: Host, gallery: View[GalleryView]) -> None:
        super().__init__(host.project.session)
        self._host = host
        self._context = host.project
        self._gallery_view = gallery
        self._queue: tuple[int, ...] | None = None
        self._page: _Page | None = None
        self._passed_over: set[int] = set()
        self._context.editor.labelled.connect(self._renew_queue)

    @property
    def _gallery(self) -> GalleryView:
        return self._host.page(self._gallery_view)

    def queue(self) -> None:
        def choose(view: ProjectView, appearance: CellAppearance) -> tuple[Ids, set[int]]:
            return label_choice.queue(view.snapshot, view.score_table, appearance)

        def show(found: tuple[Ids, set[int]]) -> None:
            ids, chosen_by_score = found
            self._context.editor.chosen_by_score |= chosen_by_score
            self._queue = self._show(ids, _QUEUE, "No unlabelled cells are left.")

        self._with_appearance((), choose, show)

    def alike(self) -> None:
        if cell := self._context.selection.cell:
            self._with_appearance(
                (cell.id,),
                lambda _, appearance: label_choice.alike(appearance, cell.id),
                lambda ids: self._show(ids, _ALIKE),
            )

    def check(self) -> None:
        view = self._context.session.view()
        if table := view.score_table:
            self._search(
                lambda: label_choice.labels_to_check(view.snapshot, table), lambda ids: self._show(ids, _CHECK)
            )

    def suggest(self) -> None:
        session = self._context.session
        gallery = self._gallery
        view = session.view()
        table = view.score_table
        if table is None:
            return

        def show(found: tuple[Ids, str]) -> None:
            ids, label = found
            strike = key_of(self._context.actions["strike"])
            accept = key_of(self._context.actions["accept"])
            about = (
                f"The model suggests {session.scheme.title(label)} for these. Press {strike} to strike out a wrong "
                f"one, and {accept} to accept the rest."
            )
            shown = self._show(
                ids,
                about,
                "No confident suggestion is left. None is offered for the patients that the model is tested on.",
            )
            self._page = _Page(shown, label) if shown else None

        # A page holds no more than can be seen, so the gallery is laid out, with its banner, before it is counted.
        self._host.show_view(self._gallery_view.name)
        gallery.subset.show_messages(["Choosing…"])
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        count = gallery.tiles.capacity
        skipped = set(self._passed_over)
        self._search(lambda: label_choice.suggestions(view.snapshot, table, skipped, count), show)

    def strike(self) -> None:
        gallery = self._gallery
        if self._page and gallery.listed is self._page.listed:
            gallery.struck ^= set(self._context.selection.ids.tolist())
            gallery.tiles.viewport().update()

    def accept(self) -> None:
        gallery = self._gallery
        session = self._context.session
        if not self._page or gallery.listed is not self._page.listed:
            return
        name = self._page.label
        shown = gallery.tiles.order.ids[: gallery.tiles.capacity]
        unlabelled = shown[session.snapshot.columns.label[shown] == 0]
        ids = [cell_id for cell_id in unlabelled.tolist() if cell_id not in gallery.struck]
        description = f"Accept {session.scheme.title(name)} for {counted(len(ids), 'cell')}"
        self._passed_over |= gallery.struck

        def steps(edit: Edit) -> None:
            for cell_id in ids:
                edit.set_label(cell_id, name, "accepted")

        def saved(_: None) -> None:
            self._host.say(f"Saved: {description}.")
            self.suggest()

        def save() -> None:
            self._page = None
            session.edit(description, steps, saved)

        self._context.signatures.ask_first("Accept", session.snapshot.columns.image[ids].tolist(), save)

    def _renew_queue(self) -> None:
        snapshot = self._context.session.snapshot
        if (
            not self._queue
            or self._host.view_name != self._gallery_view.name
            or self._gallery.listed is not self._queue
        ):
            return
        if snapshot.columns.label[snapshot.present(self._queue)].all():
            self._queue = None
            self.queue()

    def _show(self, ids: Ids, about: str, otherwise: str = "There are none.") -> tuple[int, ...] | None:
        gallery = self._gallery
        self._host.show_view(self._gallery_view.name)
        if not len(ids):
            gallery.show_all()
            self._host.say(otherwise)
            return None
        gallery.show_only(ids.tolist(), about)
        gallery.tiles.setFocus()
        return gallery.listed

    def _search(self, call: Callable[[], _Result], then: Callable[[_Result], object]) -> None:
        self._context.searches.run(
            call, then, lambda error: show_error(self._host.widget, "No cells can be chosen", explain(error))
        )

    def _with_appearance(
        self,
        also: Collection[int],
        call: Callable[[ProjectView, CellAppearance], _Result],
        then: Callable[[_Result], object],
        *,
        is_retry: bool = False,
    ) -> None:
        """Cells that have not been looked at are, first. While another job runs, those that have been must do."""
        session = self._context.session
        jobs = self._context.jobs
        view = session.view()
        is_busy = jobs.runner.running

        def attempt() -> list[_Result]:
            """The result, or nothing if cells must be looked at first."""
            appearance = CellAppearance.load(session.folder / "cache", view.snapshot)
            must_do = is_retry or (is_busy and appearance.covers(also))
            if must_do or not len(appearance.missing(view.snapshot, also)):
                return [call(view, appearance)]
            return []

        def attempted(found: list[_Result]) -> None:
            if found:
                then(*found)
            elif jobs.runner.running:
                self._host.say(
                    "CytoReview must analyse the cells first. Try again when the work in the background has ended."
                )
            else:
                jobs.start(APPEARANCE, AppearanceRequest(tuple(also)), looked)

        def looked(run: LastRun[Done]) -> None:
            if run.failed or run.outcome is None:
                jobs.announce(run)
            if run.outcome:
                self._with_appearance(also, call, then, is_retry=True)

        self._search(attempt, attempted)
