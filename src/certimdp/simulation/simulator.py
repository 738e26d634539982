"""A decision problem that is known through a step function."""

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, Unpack

from certimdp import _seam
from certimdp.model.building.growth import restricted
from certimdp.model.declarations import Declarations, problem_of
from certimdp.model.errors import CertimdpError, as_whole
from certimdp.model.naming.labels import Labels
from certimdp.model.problem import Problem
from certimdp.model.space import Actions

if TYPE_CHECKING:
    from certimdp.simulation.sources.source import Source


class Simulator:
    """A step function, with the states, actions and reward range that it keeps to.

    Args:
        step: `step(state, action, rng)` returns `(next_state, reward)`, taking its randomness
            from `rng`, a numpy Generator. A numba function is sampled in a compiled loop.
        states: Every state, as hashable labels. Without them, they are discovered from the `start`
            of a run, and sampled only where they matter from there.
        actions: The actions, or a function from a state to its actions.
        reward_range: `(low, high)`, holding every reward that can ever occur. Without it there
            are no rewards, which only `Reachability` allows: `step` returns the next state
            alone or, if episodic, `(next_state, terminated)`.
        episodic: `step` returns `(next_state, reward, terminated)`.
        duration_range: `(shortest, longest)`. `step` returns `(next_state, reward, duration)`, and
            then any `terminated`. `Average` is per unit of time.
        batch: `step(state, action, size, rng)` returns arrays of `size` outcomes.
        batch_size: The calls in one batch, which is the least that a worker takes on and that a
            checkpoint keeps. By default it grows with the run.
        fallback: Without `states`, the action in a state that was never sampled, or a function of
            the state. By default it is the state's first action.
        max_states: Without `states`, a run stops once it has met this many. By default, 100,000.
        declarations: `successors`, `rewards`, `known`, `min_probability`, `max_successors` and
            `deterministic`; see `Declarations`.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        *,
        states: Iterable[Hashable] | None = None,
        actions: Actions,
        reward_range: tuple[float, float] | None = None,
        episodic: bool = False,
        batch: bool = False,
        batch_size: int | None = None,
        fallback: Any = None,
        max_states: int | None = None,
        **declarations: Unpack[Declarations],
    ) -> None:
        if not callable(step):
            raise CertimdpError(f"step must be a function step(state, action, rng), not {step!r}.")
        self.step, self.batch = step, batch
        self.batch_size = None if batch_size is None else as_whole("batch_size", batch_size, 1)
        self.problem: Problem = problem_of(
            states=states,
            actions=actions,
            reward_range=reward_range,
            episodic=episodic,
            fallback=fallback,
            max_states=max_states,
            **declarations,
        )

    @staticmethod
    def from_gymnasium(env: Any, **options: Any) -> "Simulator":
        """Step a Gymnasium environment whose state can be set, such as the toy-text ones.

        `options` are `reward_range`, which is otherwise read from the environment's table, and
        the declarations.
        """
        return _seam.gymnasium_simulator(env, **options)

    @property
    def source(self) -> "Source":
        """The fastest way to sample `step`."""
        from certimdp.simulation.sources.compiled import CompiledSource
        from certimdp.simulation.sources.plain import PlainSource
        from certimdp.simulation.sources.vectorised import BatchSource

        if (problem := self.problem).space.unlisted:  # Each job brings its own states.
            problem = restricted(problem, problem.space.offsets[:0])[0]
        if self.batch:
            return BatchSource(problem, self.step, self.batch_size)
        kind = CompiledSource if CompiledSource.fits(self.step, problem.space) else PlainSource
        return kind(problem, self.step, self.batch_size)

    @property
    def states(self) -> Labels:
        return self.problem.space.states

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.problem.reward_range

    @property
    def episodic(self) -> bool:
        return self.problem.episodic

    def __repr__(self) -> str:
        if (space := self.problem.space).unlisted:
            return "<Simulator: states not listed>"
        return f"<Simulator: {space.n_states:,} states, {space.n_pairs:,} pairs>"
