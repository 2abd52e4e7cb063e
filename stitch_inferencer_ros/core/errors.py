"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, setting, message or request that cannot be used. The text names it and the cause."""
