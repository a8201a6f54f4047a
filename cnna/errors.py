"""The errors that cnna raises on purpose. Their text names the cause and the mend."""


class CnnaError(Exception):
    """cnna cannot do what was asked, because of bad input or a missing tool.

    The message names the cause and what to do about it. A command prints it and exits with 2.
    """


class CheckError(CnnaError):
    """The job ran and a check failed, or the core stopped on a fault. Exit status 1."""


class RunWarning(UserWarning):
    """A network runs, but its answers or its speed may not be what you expect.

    For example, much of the input is clipped, or the overlay is too old for one of the layers.
    """
