"""The stated limits. Each lies above real use and is checked before anything is allocated."""

from fewstep.core.errors import LimitError

TABLE_ENTRIES = 100_000_000
"""Weights in one learner (features x actions), or pairs in a finite task."""

MATRIX_SIDE = 10_000
"""Features under a critic or an actor that keeps a dense square matrix."""

DENSE_FEATURES = 100_000
OBSERVATION_DIMENSIONS = 256
ACTION_DIMENSIONS = 32
ACTIONS = 10_000
LOOP_SIGNALS = 32
"""Readings and actuators together, in a control loop that is replayed."""
LONGEST_HISTORY = 32
RECORDED_NUMBERS = 250_000_000
ROWS = 10_000_000
"""In a log, or in any other table that is read."""
SAVED_BYTES = 8 * 2**30
STUDY_CELLS = 10_000
"""Combinations of an environment, an agent and their settings in one study."""
STUDY_RUNS = 500_000
STUDY_POINTS = 10_000_000
"""Runs x checkpoints."""


def refuse_past(limit: int, size: int, what: str, remedy: str = "") -> None:
    """Raise :class:`LimitError` if ``size`` is past ``limit``."""
    if size > limit:
        shown = f"{size:,}" if size < 10**15 else "more than 10^15"
        raise LimitError(f"That needs {shown} {what}, and the limit is {limit:,}. {remedy}".strip())
