"""Makes the contact sheet from the window. The command renders it, since it needs a Qt of its own."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from PySide6.QtCore import QProcess, QProcessEnvironment, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QFileDialog, QFormLayout, QWidget

from cytoreview.gui.widgets.basic import PathField, text
from cytoreview.gui.widgets.messages import Dialog, confirm, show_error
from cytoreview.gui.widgets.progress import ProgressDialog
from cytoreview.system.processes import child_environment, module_command
from cytoreview.wording import counted
from training.events import Progress

_ABOUT = (
    "Every view and dialog of this project, light and dark, on one page. Make one before an upgrade, and compare with "
    "it afterwards. It takes a minute or two, and changes nothing. The pictures show patient ids and file "
    "names, but stand-ins for names, birth dates, accessions and histories."
)


class ContactSheetDialog(Dialog):
    def __init__(self, parent: QWidget, project: Path) -> None:
        super().__init__(parent, "Contact sheet", "Make it")
        self.out = PathField("Save in", "A new folder", lambda: QFileDialog.getExistingDirectory(self, "Save in"))
        self.earlier = PathField(
            "Compare with",
            "Optional: an earlier sheet's folder",
            lambda: QFileDialog.getExistingDirectory(self, "The earlier sheet"),
        )
        form = QFormLayout()
        form.addRow("Save in", self.out)
        form.addRow("Compare with", self.earlier)
        self.accept_button.setEnabled(False)
        self.out.line.textChanged.connect(lambda: self.accept_button.setEnabled(bool(self.out.path)))
        self.accepted.connect(lambda: _Rendering(parent, project, self.out.path, self.earlier.path))
        self.present(text(_ABOUT, "muted", wrap=True), form, width=580)


class _Rendering(QProcess):
    def __init__(self, window: QWidget, project: Path, out: str, earlier: str) -> None:
        super().__init__(window)
        self._window = window
        self._is_cancelled = False
        self._has_compared = bool(earlier)
        self._progress = ProgressDialog(window, "Making the contact sheet", self._cancel)
        self._progress.show_progress(Progress("Rendering every view"))
        environment = QProcessEnvironment()
        # Killed, the command could not delete its scratch copy of the project.
        self._scratch = TemporaryDirectory(prefix="cytoreview-", ignore_cleanup_errors=True)
        for name, value in {**child_environment(), "TMPDIR": self._scratch.name}.items():
            environment.insert(name, value)
        self.setProcessEnvironment(environment)
        self.stateChanged.connect(self._follow)
        program, *arguments = module_command("cytoreview")
        compare = [f"--compare={earlier}"] if earlier else []
        self.start(program, [*arguments, "contact-sheet", str(project), f"--out={out}", *compare, "--json"])

    def _cancel(self) -> None:
        self._is_cancelled = True
        self.kill()

    def _follow(self, state: QProcess.ProcessState) -> None:
        """Unlike `finished`, this also comes for a process that could not start."""
        if state == QProcess.ProcessState.NotRunning:
            self._progress.finish()
            self._scratch.cleanup()
            self.deleteLater()
            if not self._is_cancelled:
                self._show_result(bytes(self.readAllStandardOutput().data()))

    def _show_result(self, printed: bytes) -> None:
        try:
            result = json.loads(printed)
        except ValueError:
            result = {"error": "The rendering stopped suddenly. Help, Check this computer may say why."}
        if "error" in result:
            show_error(self._window, "The contact sheet was not made", result["error"])
            return
        page = QUrl.fromLocalFile(str(Path(result["file"]).resolve()))
        changed = len(result["changes"])
        title = f"{counted(changed, 'picture')} changed" if self._has_compared else "The contact sheet is ready"
        detail = f"{counted(len(result['pictures']), 'picture')} in {page.toLocalFile()}."
        if cells := result["cells"]:
            detail = f"{cells['verdict']}\n\n{detail}"
            if cells["differ"]:
                title = "The cells have changed"
        detail = "\n\n".join([*result["warnings"], detail])
        confirm(self._window, title, detail, "Open it", lambda: QDesktopServices.openUrl(page))
