"""The quality view."""

from typing import TYPE_CHECKING

from cytoreview.gui.feature import Feature, Host, View

if TYPE_CHECKING:
    from cytoreview.gui.features.quality.view import QualityView


def _build(host: Host) -> "QualityView":
    from cytoreview.gui.features.quality.view import QualityView  # which would slow the window's start

    view = QualityView(host.project)
    view.said.connect(host.say)
    return view


QUALITY = View(
    "quality",
    "Quality",
    "The lab's own figures by month and by reader: categories, risk of malignancy, time to signing and amendments",
    _build,
    tab=87,
    hidden_when_blind=True,
)

FEATURE = Feature(views=[QUALITY])
