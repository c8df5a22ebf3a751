"""The error for a file or a setting that a user can mend."""


class SetupError(ValueError):
    """Its message names the file or device, the cause and the remedy. The command line prints it and exits 2."""
