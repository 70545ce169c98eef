"""Fills in `resources/validation.html`, the document that a lab director signs."""

import re
from collections.abc import Callable
from pathlib import Path

from cytoreview.project.store import Project
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.validation import text
from cytoreview.review.validation.cases import REASONS
from cytoreview.system.templates import render_template
from cytoreview.wording import listed, local_time
from cytoreview.workflows.cases.report_html import LOGO_URL, MUTED_COLOUR
from cytoreview.workflows.cases.signing import Pdf
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.validation.validate import ValidationReport
from training.io.atomic import replacing

TITLE = "Validation of a model"
ROC_URL = "plot:roc"
RELIABILITY_URL = "plot:reliability"
PLOT_WIDTH = 336  # in the page's pixels
PLOT_HEIGHT = 236
_MOST_NAMED = 1000  # for one reason. An archive of single cells has far more without a follow-up.


def document_html(report: ValidationReport, logo_size: tuple[int, int] = (0, 0)) -> str:
    validation = report.validation
    left_out = {words: [each.name for each in validation.left_out(reason)] for reason, words in REASONS.items()}
    discordant = [
        f"{each.name} ({SHORT_CATEGORIES[each.specimen.reported]}, now {SHORT_CATEGORIES[each.signed]})"
        for each in validation.readings.discordant
    ]
    page = render_template(
        "validation.html",
        title=TITLE,
        state=f"Model {report.model.id}, on {local_time(report.time)}",
        style=report.style,
        logo_url=LOGO_URL,
        logo_size=logo_size,
        muted=MUTED_COLOUR,
        validation=validation,
        text=text,
        tested=report.tested,
        limits=report.limits,
        plots=[ROC_URL, RELIABILITY_URL],
        plot_size=(PLOT_WIDTH, PLOT_HEIGHT),
        discordant=listed(discordant, len(discordant)),
        left_out={words: listed(names, _MOST_NAMED) for words, names in left_out.items() if names},
    )
    return re.sub(r"\n *", "", page)  # Qt would print the template's own line breaks and indentation


def write_document(
    project: Project, report: ValidationReport, path: Path, render: Callable[[ValidationReport], Pdf]
) -> list[str]:
    """Returns warnings."""
    refuse_project_file(project, project.snapshot(), path)
    pdf = render(report)
    with replacing(path) as draft:
        draft.write_bytes(pdf.content)
    return list(pdf.warnings)
