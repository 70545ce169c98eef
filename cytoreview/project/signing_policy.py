"""What a lab asks of its signers."""

import msgspec

NEGATIVE_CATEGORIES = ("nhguc", "lgun")


class SigningPolicy(msgspec.Struct, frozen=True):
    """Stored in projects: a new field needs a default."""

    requires_password: bool = False
    second_reader_for: tuple[str, ...] = ()  # categories, as `Notes.category` spells them
    reread_percent: int = 0  # of the cases that are signed as negative

    def stricter(self, other: "SigningPolicy") -> "SigningPolicy":
        """All that either of the two asks for."""
        return SigningPolicy(
            requires_password=self.requires_password or other.requires_password,
            second_reader_for=tuple(dict.fromkeys(self.second_reader_for + other.second_reader_for)),
            reread_percent=max(self.reread_percent, other.reread_percent),
        )
