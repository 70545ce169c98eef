"""Tells which pixels of the slide view are marks, and which are nuclei, from two pictures and the stored masks."""

import numpy as np
from PySide6.QtGui import QImage

from cytoreview.outline import NUCLEUS
from cytoreview.project.store import Project


def pixels_of(picture):
    """As RGB."""
    image = (picture if isinstance(picture, QImage) else picture.toImage()).convertToFormat(QImage.Format.Format_RGB32)
    return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4)[..., 2::-1].astype(int)


def marked_pixels(canvas):
    """What differs once every mark is hidden."""
    with_marks = pixels_of(canvas.viewport().grab())
    canvas.markers.hidden = True
    bare = pixels_of(canvas.viewport().grab())
    canvas.markers.hidden = False
    return (with_marks != bare).any(axis=2)


def nuclear_pixels(canvas, folder):
    """Those whose middle lies on a nucleus of the open image."""
    image = canvas.markers.image
    nuclei = np.zeros((image.height + 2, image.width + 2), bool)  # with a blank rim
    with Project(folder) as project:
        for mask in project.masks(image.id).values():
            rows, columns = np.nonzero(mask.pixels == NUCLEUS)
            nuclei[rows + mask.top + 1, columns + mask.left + 1] = True
    view = canvas.box.viewRect()
    size = canvas.viewport().size()
    x = view.left() + (np.arange(size.width()) + 0.5) / canvas.markers.zoom
    y = view.top() + (np.arange(size.height()) + 0.5) / canvas.markers.zoom
    rows = np.floor(y + 1).clip(0, image.height + 1).astype(int)
    columns = np.floor(x + 1).clip(0, image.width + 1).astype(int)
    return nuclei[np.ix_(rows, columns)]
