"""What the check of a graphics card found. Reading it needs no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool
    found: str  # the figures, or the error
    seconds: float


@dataclass(frozen=True)
class CardReport:
    device: str
    results: list[CheckResult]

    @property
    def failures(self) -> list[str]:
        return [f"{each.name} failed: {each.found}" for each in self.results if not each.passed]

    def lines(self) -> list[str]:
        return [f"{each.name}: {'works' if each.passed else 'FAILED'}. {each.found}" for each in self.results]
