from pathlib import Path


class Error(Exception):
    """A job that could not be done. The message names the file and the cause."""

    def __init__(self, message: str, kind: str, path: Path, advice: str | None, details: list[str]) -> None:
        super().__init__(message, kind, path, advice, details)
        self.kind = kind
        """Io, Malformed, Unsupported, NoDebugInformation, Mismatch, Refused or Unverified."""
        self.path = path
        self.advice = advice
        self.details = details
        """Each fault, where there are several."""

    def __str__(self) -> str:
        return str(self.args[0])
