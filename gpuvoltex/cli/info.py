"""gpuvoltex info."""


def info() -> None:
    """Show versions, the backend and the device, or why no GPU is in use."""
    from gpuvoltex.backends.report import describe_machine

    for name, value in describe_machine().items():
        print(f"{name:<14}{value}")
