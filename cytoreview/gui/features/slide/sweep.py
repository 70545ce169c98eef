"""A guided sweep through the open image, and on through the other images of its specimen."""

from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QWidget

from cytoreview.errors import explain
from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import ActionButton, ElidedText, row
from cytoreview.gui.widgets.keys import with_key
from cytoreview.project.records import Image
from cytoreview.review.crop_boxes import typical_nucleus
from cytoreview.review.sweep import Stop, describe_stop, sweep_stops

_NUCLEI_ACROSS = 9  # typical ones, in the least that a stop shows


class Sweep(QWidget):
    def __init__(self, context: Context, canvas: Canvas) -> None:
        super().__init__()
        self._context = context
        self._canvas = canvas
        self._image_id: int | None = None  # whose stops these are
        self.stops: list[Stop] = []
        self._position = -1
        self._visited: set[int] = set()  # the stops' cells
        self._is_planning = False
        self._is_outdated = False
        self.status = ElidedText(role="small", keep_end=False)
        self.back = ActionButton(context.actions["sweep_back"], "Back", "link")
        self.onwards = ActionButton(context.actions["sweep"], role="link")
        self.setLayout(row(self.onwards, self.back, self.status, spacing=12))
        context.selection.changed.connect(self._end_if_elsewhere)
        context.session.project_changed.connect(self._outdate)
        context.outlines.changed.connect(self._outdate_on_a_field)
        context.overlay.flags_changed.connect(self._outdate)
        self._end()

    def step(self, step: int) -> None:
        image = self._context.selection.image
        if image is None or self._is_planning:
            return
        if image.id != self._image_id or self._is_outdated:
            self._plan(image)
            return
        cells = self._context.session.snapshot.cells
        position = self._position + step
        while 0 <= position < len(self.stops) and self.stops[position].cell_id not in cells:
            position += step
        if position >= len(self.stops):
            self._go_on_from(image)
        elif position >= 0:
            self._position = position
            self._go_to(image, self.stops[position])

    def _plan(self, image: Image) -> None:
        context = self._context
        view = context.session.view()
        ids = view.snapshot.cells_of(image.id).ids
        has_flags = view.scores is not None and context.overlay.target is not None
        are_flagged = context.overlay.flag_rule()

        def plan() -> list[Stop]:
            return sweep_stops(view, image, are_flagged(ids) if has_flags else None)

        def planned(stops: list[Stop]) -> None:
            self._is_planning = False
            self.stops = stops
            # Other cells may be flagged than when it began, and none must be passed over.
            unvisited = (number for number, stop in enumerate(stops) if stop.cell_id not in self._visited)
            self._position = next(unvisited, len(stops)) - 1
            if stops:
                self.step(+1)
            else:
                reason = "nothing is flagged or grouped" if len(ids) else "no cell is marked or found"
                self.status.setText(f"No stop on this image: {reason}. Look through it yourself.")

        def failed(error: Exception) -> None:
            self._end()
            context.session.failed.emit("The sweep cannot start", explain(error))

        self._image_id = image.id
        self._is_planning = True
        self._is_outdated = False
        self.status.setText("Finding the stops…")
        latest(self, context.searches, plan, planned, failed)

    def _go_to(self, image: Image, stop: Stop) -> None:
        session = self._context.session
        cell = session.snapshot.cells[stop.cell_id]
        side = _NUCLEI_ACROSS * typical_nucleus(session.snapshot, image)
        area = QRectF(cell.x - side / 2, cell.y - side / 2, side, side)
        members = session.snapshot.present(stop.members)
        if len(members):
            left, top, right, bottom = session.worksheets.box_around(members)
            area |= QRectF(left, top, right - left, bottom - top)
        self._context.selection.select([cell.id])
        self._canvas.show_area(area)
        self._visited.add(cell.id)
        self.back.show()
        self.onwards.setText(with_key("Next stop", self._context.actions["sweep"]))
        self.status.setText(f"Stop {self._position + 1:,} of {len(self.stops):,}: {describe_stop(stop)}")

    def _go_on_from(self, image: Image) -> None:
        images = [each for each in self._context.session.snapshot.images.values() if each.slide == image.slide]
        later = images[images.index(image) + 1 :]
        if later:
            self._context.selection.open_image(later[0].id)
            self._plan(later[0])
        else:
            self._end()
            self._canvas.fit()
            self.status.setText("The sweep has reached the end of this specimen's last image.")

    def _outdate(self) -> None:
        self._is_outdated = True

    def _outdate_on_a_field(self) -> None:
        """New outlines can make new groups. A slide gets some at every stop, and is too large to plan that often."""
        image = self._context.selection.image
        if image and not image.layout.is_slide:
            self._outdate()

    def _end_if_elsewhere(self) -> None:
        image = self._context.selection.image
        if self._image_id is not None and (image is None or image.id != self._image_id):
            self._end()

    def _end(self) -> None:
        withdraw(self)
        self._image_id = None
        self._is_planning = False
        self.stops = []
        self._visited.clear()
        self.back.hide()
        self.onwards.setText(with_key("Sweep", self._context.actions["sweep"]))
        self.status.setText("")
