"""Hashes passwords and recovery codes with Argon2id, and says how long a wrong try delays the next."""

import secrets
import unicodedata
from datetime import timedelta

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from cytoreview.errors import UserError

SHORTEST = 8
HASHER = PasswordHasher()

_FREE_TRIES = 3
_FIRST_WAIT_SECONDS = 5
_LONGEST_WAIT_SECONDS = 900
_CODE_SIGNS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # without those that are misread on paper
_CODE_GROUPS = 4
_SIGNS_IN_A_GROUP = 5


def hash_of(secret: str) -> str:
    return HASHER.hash(_plain(secret))


def matches(stored_hash: str, secret: str) -> bool:
    """A damaged hash matches nothing, and is replaced as a lost password is."""
    try:
        return HASHER.verify(stored_hash, _plain(secret))
    except (VerificationError, InvalidHashError, UnicodeError):
        return False


def _plain(secret: str) -> str:
    """Keyboards differ in whether they send an accent apart from its letter."""
    return unicodedata.normalize("NFKC", secret)


def check_new(password: str) -> None:
    if len(password.strip()) < SHORTEST:
        raise UserError(f"A password needs at least {SHORTEST} characters.")


def new_recovery_code() -> str:
    groups = ["".join(secrets.choice(_CODE_SIGNS) for _ in range(_SIGNS_IN_A_GROUP)) for _ in range(_CODE_GROUPS)]
    return "-".join(groups)


def plain_code(typed: str) -> str:
    return "".join(filter(str.isalnum, typed)).upper()


def wait_after(wrong_tries: int) -> timedelta:
    """Of tries in a row."""
    if wrong_tries < _FREE_TRIES:
        return timedelta()
    return timedelta(seconds=min(_FIRST_WAIT_SECONDS * 2 ** (wrong_tries - _FREE_TRIES), _LONGEST_WAIT_SECONDS))
