"""What came of a merge."""

from dataclasses import dataclass, field

from cytoreview.wording import counted, listed


@dataclass
class MergeReport:
    images: int = 0
    cells: int = 0
    labels: int = 0
    disputed: int = 0
    case_events: int = 0
    warnings: list[str] = field(default_factory=list)
    has_changed: bool = False
    problems: list[str] = field(default_factory=list)  # conflicts that a signer must settle
    notebook_entries: int = 0  # regions, pinned notes and stars
    details: int = 0  # changes to those of patients and specimens
    signer_events: int = 0  # entries in the record of roles, passwords and the signing policy

    @property
    def summary(self) -> str:
        added = [(self.images, "image"), (self.cells, "cell"), (self.labels, "label"), (self.case_events, "case note")]
        parts = [counted(count, noun) for count, noun in added if count]
        if self.notebook_entries:
            parts.append(f"{self.notebook_entries:,} of its regions, pinned notes and stars")
        if self.details:
            parts.append(f"{counted(self.details, 'change')} to the details of patients and specimens")
        if self.signer_events:
            parts.append(f"{counted(self.signer_events, 'entry', 'entries')} in the record of signers")
        if not parts:
            return "Merged corrections to images or cells." if self.has_changed else "The other copy has nothing new."
        summary = f"Merged {listed(parts)}."
        if self.disputed:
            summary += f" The copies disagree on {counted(self.disputed, 'cell')}: settle that under Agreement."
        return summary
