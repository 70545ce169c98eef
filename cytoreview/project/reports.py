"""Signed reports, as files beside the store. Each is named by its checksum, and is backed up once."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.project.storage.backups import FOLDER_NAME as BACKUPS
from training.io.atomic import replacing

FOLDER_NAME = "reports"

_CHECKSUM = re.compile(r"[0-9a-f]{64}")


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class SignedReports:
    def __init__(self, project_folder: Path) -> None:
        self._folder = project_folder / FOLDER_NAME
        self._backups = project_folder / BACKUPS / FOLDER_NAME

    def path(self, checksum: str) -> Path:
        if not _CHECKSUM.fullmatch(checksum):
            raise UserError(f"The name of a signed report in {self._folder} is damaged in the project's records.")
        return self._folder / f"{checksum}.pdf"

    def add(self, content: bytes) -> str:
        """Returns its checksum, once the file and its backup are on disk."""
        checksum = checksum_of(content)
        for path in self._places(checksum):
            with replacing(path) as draft:
                draft.write_bytes(content)
        return checksum

    def add_data(self, checksum: str, data: str) -> None:
        """The same report as JSON, beside its PDF, where the lab's own system can collect it."""
        with replacing(self.path(checksum).with_suffix(".json")) as draft:
            draft.write_text(data, "utf-8")

    def read(self, checksum: str) -> bytes:
        """The backup stands in for a file that is missing or altered."""
        for path in self._places(checksum):
            with suppress(OSError):
                content = path.read_bytes()
                if checksum_of(content) == checksum:
                    return content
        raise UserError(
            f"The signed report {self.path(checksum)} is missing or has been altered, and so is its backup. "
            "Ask whoever looks after this drive for an earlier copy of that file."
        )

    def altered(self, checksum: str) -> list[str]:
        """A sentence for the file or its backup, if that is there but is not what was signed."""
        first, backup = self._places(checksum)
        sentences = []
        for path, other in ((first, backup), (backup, first)):
            with suppress(OSError):
                if hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                    sentences.append(f"The signed report {path} has been altered. Copy {other} over it.")
        return sentences

    def checksums(self) -> set[str]:
        """Of all that are on disk."""
        return {path.stem for path in self._folder.glob("*.pdf") if _CHECKSUM.fullmatch(path.stem)}

    def _places(self, checksum: str) -> tuple[Path, Path]:
        path = self.path(checksum)
        return path, self._backups / path.name
