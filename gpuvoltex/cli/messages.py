"""What the commands say on stderr, and how they end."""

import sys

FAILED, WRONG_CALL = 1, 2


def say(message: object) -> None:
    print(message, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
