"""The line above every view that says when a signed case has changed."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import ActionButton, Banner, button, column, frame, private
from cytoreview.project.cases import CaseKey
from cytoreview.review.cases.signed import Change, describe_key
from cytoreview.wording import listed


class ChangedBanner(QFrame):
    def __init__(self, context: Context, new_specimen: Callable[[], object]) -> None:
        super().__init__()
        self._signatures = context.signatures
        self._dismissed: dict[CaseKey, Change] = {}
        self.new_specimen = button("New specimen…", new_specimen, "link")
        self.dismiss = button("Hide", self._dismiss, "link")
        show_cases = ActionButton(context.actions["view:case"], "Show the cases", "link")
        self.banner = Banner(self.new_specimen, show_cases, self.dismiss)
        private(self.banner.first_line)
        private(self.banner.label)
        self._strip = frame(column(self.banner, margins=(8, 3, 8, 3)))
        self.setLayout(column(self._strip))
        self._signatures.changed.connect(self._refresh)
        self._refresh()

    def _dismiss(self) -> None:
        self._dismissed = dict(self._signatures.changes)
        self._refresh()

    def _refresh(self) -> None:
        changes = self._signatures.changes
        self._dismissed = {key: change for key, change in self._dismissed.items() if key in changes}
        news = {key: change for key, change in changes.items() if self._dismissed.get(key) != change}
        self._strip.setVisible(bool(news))
        self.new_specimen.setVisible(any(change.new_images for change in news.values()))
        if len(news) == 1:
            ((key, change),) = news.items()
            sentence = f"{describe_key(key)} has changed since signing, and is open again: {change.words}."
        else:
            names = listed([describe_key(key) for key in news], 4)
            sentence = f"{len(news):,} cases have changed since signing, and are open again: {names}."
        self.banner.show_messages([sentence] if news else [])
