"""What the commands say on stderr, and how they end."""

import sys

FAILED, WRONG_CALL = 1, 2


def say(message: object) -> None:
    print(message, file=sys.stderr)
