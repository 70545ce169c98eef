"""What finding, measuring and adapting came to, in the same words for the window and the command line."""

from cytoreview.wording import counted
from cytoreview.workflows.outcomes import (
    AdaptationOutcome,
    BeforeAndAfter,
    DetectionOutcome,
    MeasuringOutcome,
    ScreeningOutcome,
)

_ENOUGH_CELLS = 50


def describe_detection(outcome: DetectionOutcome) -> str:
    found = f"Found {counted(outcome.found, 'cell')} on {counted(outcome.images, 'image')}"
    found += "." if outcome.added == outcome.found else f", {outcome.added:,} of them new."
    return found + (f" Withdrew {counted(outcome.withdrawn, 'untouched detection')}." if outcome.withdrawn else "")


def describe_measuring(outcome: MeasuringOutcome) -> str:
    kept = f" {counted(outcome.kept, 'outline')} by people stayed." if outcome.kept else ""
    return f"Measured {counted(outcome.cells, 'cell')}, {outcome.flagged:,} of them with an unreliable outline.{kept}"


def describe_adaptation(outcome: AdaptationOutcome) -> list[str]:
    def change(part: BeforeAndAfter, key: str, style: str) -> str:
        return f"from {part.before[key]:{style}} to {part.after[key]:{style}}"

    def verdict(part: BeforeAndAfter) -> str:
        few = " So few cells are only a rough guide." if part.cells < _ENOUGH_CELLS else ""
        return few if part.is_used else " That is no gain, so this part stays as it was."

    lines = [f"Learnt from {counted(outcome.marks, 'marked cell')} and {counted(outcome.outlines, 'outline')}."]
    if part := outcome.finding:
        lines.append(
            f"Finding, on {counted(part.cells, 'held-out cell')}: the share found went "
            f"{change(part, 'recall', '.0%')}, and the detections per marked cell "
            f"{change(part, 'per_mark', '.1f')}.{verdict(part)}"
        )
    if part := outcome.outlining:
        lines.append(
            f"Outlining, on {counted(part.cells, 'held-out cell')}: overlap with your nucleus (Dice) went "
            f"{change(part, 'nucleus_dice', '.2f')}, and the mean error of N:C {change(part, 'nc_error', '.3f')}."
            f"{verdict(part)}"
        )
    return lines


def describe_screening(outcome: ScreeningOutcome) -> str:
    failed = f" {counted(outcome.failed, 'image')} failed, wholly or in part." if outcome.failed else ""
    done = counted(outcome.images - outcome.failed, "image")
    return f"Screened {done}: {counted(outcome.cells, 'cell')}, of which {outcome.flagged:,} flagged.{failed}"
