"""Faults that the user can act on. A command prints each as one line and exits with its status."""


class NadError(Exception):
    """Input could not be read, or an output failed."""

    exit_status = 1


class UsageError(NadError):
    """The command line, the configuration or the model folder is wrong."""

    exit_status = 2
