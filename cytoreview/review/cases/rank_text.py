"""What puts a case in its place in the worklist, in words."""

from cytoreview.review.cases.worklist import Case
from cytoreview.wording import percent


def describe_probability(case: Case) -> str:
    """Empty also where the model cannot judge the case, since a low number would then be a false comfort."""
    if case.p_positive is None or not case.can_be_judged:
        return ""
    return f"Model: {percent(case.p_positive)} positive"


def describe_rank(case: Case) -> str:
    """A line to add to a tooltip, or none."""
    if case.suspicion is None or not case.can_be_judged:
        return ""
    if case.p_positive is not None:
        return f"\nThe bar shows the model's probability that the case is positive: {percent(case.p_positive)}."
    return (
        "\nThe bar shows how suspicious the case is: the scores of its ten highest-scoring cells add up to "
        f"{case.suspicion:.1f}."
    )
