import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QWheelEvent

from cytoreview.gui.widgets.basic import table
from cytoreview.gui.widgets.saving import PictureNotWritten, save_picture
from cytoreview.gui.widgets.text_table import explain_headings, fill_table
from cytoreview.gui.widgets.wheel import WheelNotches


def turn(angle):
    keys = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    return QWheelEvent(QPointF(), QPointF(), QPoint(), QPoint(0, angle), *keys, Qt.ScrollPhase.NoScrollPhase, False)


def test_a_touchpads_small_turns_add_up_to_notches(qapp):
    wheel = WheelNotches()
    assert [wheel.count(turn(angle)) for angle in (90, 90, 60, -240, -100, 100)] == [0, 1, 1, -2, 0, 0]


def test_a_picture_is_saved_whole_or_not_at_all(qapp, tmp_path):
    picture = QImage(4, 3, QImage.Format.Format_RGB32)
    picture.fill(0)
    save_picture(picture, tmp_path / "bare")
    assert (tmp_path / "bare").read_bytes().startswith(b"\x89PNG")
    notes = tmp_path / "notes.txt"
    notes.write_text("kept")
    with pytest.raises(PictureNotWritten):
        save_picture(picture, notes)
    assert notes.read_text() == "kept"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_headings_tooltip_follows_it_when_the_table_is_filled_again(qtbot):
    tree = table()
    qtbot.addWidget(tree)
    for headings in (["PPV", "Case"], ["Case", "PPV"]):
        fill_table(tree, headings, [])
        explain_headings(tree, {"PPV": "Its meaning"})
    assert tree.headerItem().toolTip(0) == ""
    assert "Its meaning" in tree.headerItem().toolTip(1)
