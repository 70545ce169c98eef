"""A table of ready-made rows of text."""

from collections.abc import Mapping, Sequence

from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from cytoreview.gui.widgets.basic import tooltip

_GAP = 18  # pixels between columns


def fill_table(tree: QTreeWidget, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Each column gets the width that its text needs."""
    tree.clear()
    tree.setUniformRowHeights(True)
    tree.setColumnCount(len(headings))
    tree.setHeaderLabels(headings)
    tree.addTopLevelItems([QTreeWidgetItem(each) for each in rows])
    for position in range(len(headings) - 1):
        tree.resizeColumnToContents(position)
        tree.setColumnWidth(position, tree.columnWidth(position) + _GAP)
    tree.resizeColumnToContents(len(headings) - 1)


def explain_headings(tree: QTreeWidget, meanings: Mapping[str, str]) -> None:
    """Each heading that has a meaning gets it as its tooltip."""
    header = tree.headerItem()
    for position in range(tree.columnCount()):
        header.setToolTip(position, tooltip(meanings.get(header.text(position), "")))
