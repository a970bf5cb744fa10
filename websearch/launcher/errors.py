"""How a command fails."""


class CommandError(Exception):
    """A failure that the user can mend, worded as one line."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status
