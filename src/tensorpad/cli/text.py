"""Text from users' files, made safe for a terminal."""


def printable(text: str) -> str:
    """Return `text` on one line, with control characters written as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
