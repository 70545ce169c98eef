"""All that is known of a project's cells at one moment."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cytoreview.errors import UserError
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.paris_rules import ParisRules, load_rules
from cytoreview.review.scores import Scores, ScoreTable, scores_in_use
from cytoreview.review.worksheet import Worksheets
from training.errors import TrainingError


@dataclass(frozen=True, eq=False)
class ProjectView:
    """A snapshot, with the scores, rules and worksheets that belong to it.

    Work on a thread is given one of these, so that it never pairs the cells of one moment with the scores of another.
    """

    snapshot: Snapshot
    rules: ParisRules
    worksheets: Worksheets
    scores: Scores | None = None
    warnings: tuple[str, ...] = ()  # what could not be read, and what was used in its place
    ready_table: ScoreTable | None = field(default=None, kw_only=True)  # from a caller that keeps one up to date

    @classmethod
    def read(cls, project: Project) -> "ProjectView":
        """A broken model or rules file gives a warning and no error, so that it cannot lock the labels in."""
        snapshot = project.snapshot()
        warnings = []
        try:
            scores = scores_in_use(snapshot)
        except TrainingError as error:
            scores = None
            warnings.append(f"{error} Until then, there are no predictions.")
        try:
            rules = load_rules(project.folder)
        except UserError as error:
            rules = load_rules()
            warnings.append(f"{error} The standard rules were followed.")
        return cls(snapshot, rules, Worksheets(snapshot, rules), scores, tuple(warnings))

    @cached_property
    def score_table(self) -> ScoreTable | None:
        """Made when it is first asked for, since that takes a pass over every cell."""
        if self.ready_table is not None:
            return self.ready_table
        if self.scores is None:
            return None
        return ScoreTable(self.scores, self.snapshot)

    def predicted(self, cell: Cell) -> str | None:
        """The class that the model finds most likely, if the cell has a score; or that it is unfamiliar."""
        if self.scores is None:
            return None
        probabilities = self.scores.of(cell, self.snapshot.images[cell.image_id])
        if probabilities is None:
            return None
        if self.scores.were_unfamiliar(np.array([cell.id]))[0]:
            return "unfamiliar"
        return self.scores.columns[self.scores.most_likely(probabilities)]
