"""Critics: linear estimates V(s) = w'φ(s) of a policy's value.

Notation: x = φ(s), x' = φ(s'), d = x - γx' (with γ = 0 after termination), and the eligibility
trace z ← γλz + x.
"""

from fewstep.critics.base import Critic, Estimator
from fewstep.critics.batch import estimate
from fewstep.critics.ilstd import ILSTD
from fewstep.critics.lstd import LSTD
from fewstep.critics.rlstd import RLSTD
from fewstep.critics.td import TD

__all__ = ["ILSTD", "LSTD", "RLSTD", "TD", "Critic", "Estimator", "estimate"]
