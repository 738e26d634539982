import numba
import numpy as np
import pytest
from simulators import CRITERION, ring, run

import certimdp as cm


def timed(state, action, rng):
    return 0, 1.0, rng.random()


DURATIONS = {
    "plain": {"step": timed},
    "numba": {"step": numba.njit(timed)},
    "batch": {"step": lambda s, a, size, rng: (0, 1.0, rng.random(size)), "batch": True},
}


@pytest.mark.parametrize("options", DURATIONS.values(), ids=DURATIONS)
def test_a_duration_is_not_taken_for_termination(options):
    with pytest.raises(cm.CertimdpError, match=r"At state .*returned 0\.\d+ for terminated"):
        run(ring(**options, episodic=True))
    with pytest.raises(cm.CertimdpError, match="not a flag") as caught:
        run(ring(**options))
    assert "episodic" not in str(caught.value)


@pytest.mark.parametrize("third", [2, -1, np.nan, None, "False", {}, [], (1, 2), np.ones(2)])
def test_nothing_else_is_a_flag(third):
    simulator = ring(lambda *_: (0, 1.0, third), episodic=True)
    with pytest.raises(cm.CertimdpError, match="for terminated"):
        run(simulator)
    learner = cm.Learner(simulator, CRITERION, epsilon=0.1)
    request = learner.ask()[0]
    with pytest.raises(cm.CertimdpError, match="for terminated"):
        learner.tell(request, [(0, 1.0, False)] * (request.calls - 1) + [(0, 1.0, third)])


@pytest.mark.parametrize("kind", [bool, int, float, np.bool_, np.int8, np.array])
@pytest.mark.parametrize("batch", [False, True])
def test_booleans_zeros_and_ones_are_flags(kind, batch):
    simulator = ring(lambda s, a, *_: (0, 1.0, kind(a)), episodic=True, batch=batch)
    assert run(simulator, 5).samples.tally.successors.tolist() == [0, 3] * 3
