"""What a signer is asked about before signing: entries that contradict each other, or the case's cells."""

from cytoreview.project.cases import Notes
from cytoreview.project.signing_policy import NEGATIVE_CATEGORIES
from cytoreview.review.cases.suggestion import ADEQUACIES, SHORT_CATEGORIES, CaseFindings
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import counted

_POSITIVE = ("auc", "shguc", "hguc")


def queries_before_signing(case: Case, notes: Notes, found: CaseFindings) -> list[str]:
    """The signer decides: none of these forbids a signature."""
    category = SHORT_CATEGORIES.get(notes.category, notes.category)
    queries = []
    for opinion in case.record.further_opinions:
        if opinion.notes.category != notes.category:
            theirs = SHORT_CATEGORIES.get(opinion.notes.category, opinion.notes.category)
            queries.append(f'The category is "{category}", but {opinion.reader} read the case as "{theirs}".')
    if _contradicts_adequacy(notes):
        queries.append(f'The adequacy is "{ADEQUACIES[notes.adequacy]}", but the category is "{category}".')
    if notes.category in (*NEGATIVE_CATEGORIES, "nondiagnostic") and case.confirmed_abnormal:
        cells = counted(case.confirmed_abnormal, "confirmed abnormal cell")
        queries.append(f'The category is "{category}", but the case has {cells}.')
    if notes.category == "auc" and found.suggestion.category in ("shguc", "hguc"):
        queries.append(f'The category is "{category}", but some cells are confirmed as suspicious or high-grade.')
    if notes.category in _POSITIVE and not case.confirmed_abnormal and found.uses_paris_labels:
        queries.append(f'The category is "{category}", but no cell is confirmed as abnormal.')
    if notes.category in NEGATIVE_CATEGORIES:
        if found.in_doubt:
            cells = counted(found.in_doubt, "cell")
            queries.append(f'The category is "{category}", but nobody has decided on {cells} that may be abnormal.')
        if found.unfamiliar.stand_in_the_way:
            cells = counted(found.unfamiliar.undecided, "unfamiliar cell")
            queries.append(f'The category is "{category}", but nobody has reviewed or waived {cells}.')
        queries += [each.sentence for each in case.cautions if each.kind != "unchecked"]
    elif not case.images and notes.category != "nondiagnostic":
        queries.append("This case has no image.")
    return queries


def _contradicts_adequacy(notes: Notes) -> bool:
    """In the Paris System abnormal cells make any specimen diagnostic, so only a negative needs an adequate one."""
    if notes.category == "nondiagnostic":
        return notes.adequacy == "adequate"
    return notes.category in NEGATIVE_CATEGORIES and notes.adequacy == "inadequate"
