"""Opposition: after each real step, also learn from steps that were not taken.

Two choices are independent: which pairs of a state and an action to back up (``opposites``,
``schemes``), and what would have happened there (one of ``fewstep.models``).
"""

from fewstep.models.equation import Equation
from fewstep.models.symmetry import Symmetry
from fewstep.opposition.schemes import Opposer, Unopposed
from fewstep.opposition.settings import Opposition, as_opposition

__all__ = ["Equation", "Opposer", "Opposition", "Symmetry", "Unopposed", "as_opposition"]
