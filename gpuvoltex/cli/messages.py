"""What the commands say on stderr, and how they end."""

import sys
from collections.abc import Sequence

FAILED, WRONG_CALL = 1, 2
_MOST_FAILURES_SHOWN = 20


def say(message: object) -> None:
    print(message, file=sys.stderr)


def say_failures(cautions: Sequence[str], failures: Sequence[str]) -> None:
    for caution in cautions:
        say(f"warning: {caution}")
    for failure in failures[:_MOST_FAILURES_SHOWN]:
        say(f"failed: {failure}")
