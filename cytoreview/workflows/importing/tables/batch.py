"""Says which images a patients table may touch when it comes with the results of a screening."""

from dataclasses import dataclass

from cytoreview.exchange.tables import TableRow
from cytoreview.project.records import Image
from cytoreview.workflows.importing.tables.patients import is_same_id


@dataclass(frozen=True)
class Batch:
    """Cameras repeat their file names, and files get copied by mistake. Neither may take an earlier case's picture."""

    images: frozenset[int]  # all that came with the import
    disputed: frozenset[int]  # those that were screened as another patient's than the project has

    def admits(self, row: TableRow, image: Image) -> bool:
        if image.id in self.disputed:
            return is_same_id(row.patient, image.patient)
        return image.id in self.images or not image.patient
