"""The error for input that a user can mend."""


class InputError(ValueError):
    """Its message names the file, the place and the remedy. The command line prints it and exits 2."""
