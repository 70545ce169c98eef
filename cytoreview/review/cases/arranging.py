"""Sorts and filters the worklist."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from cytoreview.project.details import plain_accession
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import for_searching

ORDERS = {
    "": "Most suspicious first",
    "waiting": "Longest waiting first",
    "newest": "Newest first",
    "oldest": "Oldest first",
    "state": "By state",
    "reader": "By reader",
}
STATES = {"": "Any state", "open": "Not signed", "new": "Not begun", "in review": "In review", "signed": "Signed"}

_STATE_ORDER = ("in review", "screened", "new", "signed")


@dataclass(frozen=True)
class Arrangement:
    order: str = ""
    state: str = ""
    reader: str = ""
    collected_within: int = 0  # days, or 0 for any date
    waiting_from: int = 0  # days
    urgent_only: bool = False
    search: str = ""

    @property
    def filters(self) -> int:
        """How many are set, besides the search."""
        return sum(map(bool, (self.state, self.reader, self.collected_within, self.waiting_from, self.urgent_only)))


def days_waiting(case: Case, today: date) -> int | None:
    """Since it was collected. None if it is signed, is from an archive, or has no date."""
    if case.state == "signed" or case.is_from_archive or case.specimen.collected is None:
        return None
    return max((today - case.specimen.collected).days, 0)


def arrange(cases: Sequence[Case], wanted: Arrangement, today: date) -> list[int]:
    """The positions of the cases to show, in order. Cases that tie keep the order that they came in."""
    # A barcode must find its case whatever the filters are.
    if scanned := plain_accession(wanted.search):
        exact = [row for row, case in enumerate(cases) if plain_accession(case.specimen.accession) == scanned]
        if exact:
            return exact
    rows: Sequence[int] = range(len(cases))
    for passes in _tests(wanted, today):
        rows = [row for row in rows if passes(cases[row])]
    if not wanted.order:
        return list(rows)
    return sorted(rows, key=lambda row: _place(cases[row], wanted.order, today))


def _tests(wanted: Arrangement, today: date) -> list[Callable[[Case], bool]]:
    tests: list[Callable[[Case], bool]] = []
    if words := for_searching(wanted.search.strip()):
        tests.append(lambda case: words in case.searched_text)
    if wanted.state == "open":
        tests.append(lambda case: case.state != "signed")
    elif wanted.state == "new":
        tests.append(lambda case: case.state in ("new", "screened") and not case.is_from_archive)
    elif wanted.state:
        tests.append(lambda case: case.state == wanted.state)
    if wanted.reader:
        tests.append(lambda case: wanted.reader in case.readers)
    if wanted.collected_within:
        earliest = today - timedelta(wanted.collected_within - 1)
        tests.append(lambda case: (case.specimen.collected or date.min) >= earliest)
    if wanted.waiting_from:
        tests.append(lambda case: (days_waiting(case, today) or 0) >= wanted.waiting_from)
    if wanted.urgent_only:
        tests.append(lambda case: case.specimen.is_urgent)
    return tests


def _place(case: Case, order: str, today: date) -> tuple[bool, float | str]:
    """Cases that lack what is sorted by come last."""
    if order == "state":
        return not case.needs_its_signer, _STATE_ORDER.index(case.state)
    if order == "reader":
        return not case.readers, case.readers[-1].casefold() if case.readers else ""
    if order == "waiting":
        days = days_waiting(case, today)
        return days is None, -(days or 0)
    collected = case.specimen.collected
    day = collected.toordinal() if collected else 0
    return collected is None, -day if order == "newest" else day
