"""The commands that adjust the display, and that save or copy the picture in view."""

from functools import partial

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from cytoreview.errors import explain
from cytoreview.gui.feature import Command, Feature, Host, Menu, Need
from cytoreview.gui.features.viewing.display_bar import DisplayBar
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.messages import show_error
from cytoreview.gui.widgets.saving import ask_where, save_picture

_KINDS = "PNG picture (*.png);;JPEG picture (*.jpg)"


def _toggle_display_bar(host: Host) -> None:
    for bar in host.widget.findChildren(DisplayBar):
        bar.toggle()


def _describe(host: Host) -> str:
    adjusted = ", as the display is adjusted" if host.project.display.is_adjusted else ""
    return f"with a scale bar and no patient id{adjusted}"


def _save(host: Host, *, with_marks: bool) -> None:
    def save(picture: QImage) -> None:
        # The image's own name may name a patient.
        path = ask_where(host.widget, "Save this picture", "picture.png", _KINDS, (".png", ".jpg", ".jpeg"))
        if path is None:
            return

        def saved(_: None) -> None:
            host.say(f"Saved the picture, {_describe(host)}: {path}")

        def failed(error: Exception) -> None:
            show_error(host.widget, "The picture was not saved", explain(error))

        context = host.project
        latest(context.session, context.searches, partial(save_picture, picture, path), saved, failed, topic=str(path))

    host.picture(with_marks=with_marks, then=save)


def _copy(host: Host, *, with_marks: bool) -> None:
    def copy(picture: QImage) -> None:
        QApplication.clipboard().setImage(picture)
        host.say(f"Copied the picture, {_describe(host)}.")

    host.picture(with_marks=with_marks, then=copy)


_IN_VIEW = [Need.PICTURE]

# fmt: off
FEATURE = Feature(
    commands=[
        Command("save_picture", Menu.FILE, 155, "Save this picture…", partial(_save, with_marks=True), "Ctrl+Shift+S",
                _IN_VIEW),
        Command("save_plain_picture", Menu.FILE, 156, "Save this picture without marks…",
                partial(_save, with_marks=False), needs=_IN_VIEW),
        Command("copy_picture", Menu.EDIT, 20, "Copy this picture", partial(_copy, with_marks=True), "Ctrl+C",
                _IN_VIEW),
        Command("copy_plain_picture", Menu.EDIT, 30, "Copy this picture without marks",
                partial(_copy, with_marks=False), "Ctrl+Shift+C", _IN_VIEW),
        Command("display", Menu.VIEW, 135, "Brightness, contrast and colour", _toggle_display_bar, "Ctrl+D",
                [Need.IMAGES]),
    ],
    banner=lambda host: DisplayBar(host.project),
)
# fmt: on
