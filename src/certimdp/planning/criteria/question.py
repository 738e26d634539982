"""What the solver of each criterion is asked, and what it answers."""

from typing import NamedTuple

import numpy as np

from certimdp.model.arrays import Floats, Ints, row_sums
from certimdp.model.errors import CertimdpError, refuse_maximising, require_between
from certimdp.model.mdp import MDP
from certimdp.model.policy import ByState, RandomisedPolicy
from certimdp.planning.criteria.plan import Plan
from certimdp.planning.iteration.rows import Rows

TOLERANCE = 1e-6
UNTIMED = 'To count steps, read it with --column duration= (columns={"duration": None}).'


class Question(NamedTuple):
    """The values of `policy` or, if that is None, the best values."""

    mdp: MDP
    policy: ByState | None
    tolerance: float | None

    def model(self, sign: float) -> tuple[Rows, Floats]:
        """The model with rewards to maximise, in which a run that is over idles at no reward."""
        if self.policy is None:
            refuse_maximising(self.mdp.costs, sign < 0)
        rewards = self.mdp.rewards if sign > 0 else -self.mdp.rewards
        return Rows.of(self.mdp), np.append(rewards, 0.0) if self.mdp.episodic else rewards

    def played(self, rows: Rows, rewards: Floats) -> tuple[Rows, Floats]:
        """The policy's chain and its reward in each state. With no policy, the model as it is."""
        if (policy := self.policy) is None:
            return rows, rewards
        ends = rows.n_states - len(policy)
        if isinstance(policy, RandomisedPolicy):
            weights = np.append(policy.array, np.ones(ends))
            return rows.mixture(weights), row_sums(rows.offsets, weights * rewards)
        pairs = np.append(policy.array, np.full(ends, rows.n_pairs - 1))
        return rows.chain(pairs), rewards[pairs]

    def refuse_durations(self) -> None:
        """A discount for each step would treat a long step like a short one."""
        if self.mdp.durations is not None:
            raise CertimdpError(
                "This model has durations, which a discount for each step would ignore. Use the "
                f"average, which is per unit of time. {UNTIMED}"
            )

    def goal(self, rewards: Floats) -> float:
        """The error bound to reach."""
        if self.tolerance is None:
            return TOLERANCE * min(1.0, float(np.abs(rewards).max()) or 1.0)
        return require_between("The tolerance", self.tolerance, 0)


class Answer(NamedTuple):
    """A plan, the rewards that set its scale, and any `choices` that change with the step."""

    plan: Plan
    rewards: Floats
    choices: Ints | None = None
