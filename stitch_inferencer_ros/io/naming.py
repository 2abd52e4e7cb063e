"""Errors that say which file they are about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stitch_inferencer_ros.core.errors import InputError


@contextmanager
def naming(file: Path | str) -> Iterator[None]:
    """Puts the file's name in front of an `InputError`, and makes one of an `OSError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None
