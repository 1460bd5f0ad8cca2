"""The errors that a user can cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class FewstepError(Exception):
    """The base of every error that a user can cause. Its message names the cause."""


class SettingError(FewstepError, ValueError):
    """A setting or an argument is unknown, out of range or at odds with another."""


class DataError(FewstepError, ValueError):
    """A file or a table cannot be read or written, or could be read in more than one way."""


class TaskError(FewstepError):
    """An environment has a space that cannot be learned on, or gave a bad signal."""


class LimitError(FewstepError):
    """An input is past one of the stated limits."""


class DivergenceError(FewstepError):
    """The learned parameters have grown without bound."""


class ConvergenceError(FewstepError):
    """A solver ran out of iterations before it met its tolerance."""


class ContradictionError(FewstepError):
    """The observed steps contradict a declared equation or symmetry."""


@contextmanager
def blamed_on(what: object) -> Iterator[None]:
    """Begin the message of any error in the block with ``what``, unless that is None."""
    try:
        yield
    except FewstepError as error:
        if what is None:
            raise
        raise type(error)(f"{what}: {error}") from None
