"""How many cells a case has, in words. All rest on one count, since a reader sees them side by side."""

from cytoreview.review.cases.worklist import Case
from cytoreview.wording import counted


def describe_cellularity(case: Case) -> str:
    if _is_typed(case):
        return f"{case.counts['urothelial']:,} urothelial"
    return counted(len(case.ids), "cell")


def describe_flagged(case: Case) -> str:
    """Not "so many of so many", since a squamous cell can be flagged too."""
    return f"{case.flagged:,} flagged · {describe_cellularity(case)}"


def describe_shown(case: Case, shown: int) -> str:
    """Of the cells that have a tile. Those are the urothelial ones, and any that their type must not hide."""
    if not _is_typed(case):
        if shown < len(case.ids):
            return f"{shown:,} of {describe_cellularity(case)}"
        return counted(shown, "cell")
    others = shown - case.counts["urothelial"]
    if others > 0:
        return f"{describe_cellularity(case)} and {counted(others, 'other')}"
    return describe_cellularity(case)


def _is_typed(case: Case) -> bool:
    """A few cells of no known type, such as those labelled "Not urothelial", leave the count its meaning."""
    return any(case.counts.values()) and case.untyped <= case.counts["urothelial"] / 2
