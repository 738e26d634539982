import numpy as np
import pytest
from scipy import sparse

import certimdp as cm

AXES = {"ass": (0, 1, 2), "sas": (1, 0, 2)}


def values(mdp):
    return pytest.approx(list(cm.solve(mdp, cm.Discounted(0.9)).values.values()), abs=1e-6)


@pytest.mark.parametrize("order", AXES)
@pytest.mark.parametrize("row", [[0, 0], [1, 0]])
def test_minus_infinity_by_successor_marks_a_pair_infeasible(order, row):
    chances = np.array([np.eye(2), [[0.7, 0.3], [0.65, 0.35]], [row, [1, 0]]])
    rewards = np.array([[[1, -np.inf], [1, 1]], [[4, 4], [-3, 4]], [[-np.inf] * 2, [0, 0]]])
    mdp = cm.MDP.from_arrays(*(x.transpose(AXES[order]) for x in (chances, rewards)), order=order)
    assert mdp.space.n_pairs == 5
    assert values(mdp) == [31.4960629921, 28.3464566929]


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("form", [np.asmatrix, sparse.csr_matrix, sparse.csr_array])
def test_rewards_in_any_kind_of_matrix(form):
    chances = [sparse.csr_matrix(x) for x in (np.eye(2), [[0.0, 1], [1, 0]], [[1.0, 0], [1, 0]])]
    rewards = form(np.array([[1, 0.5, 0]] * 2))
    mdp = cm.MDP.from_arrays(chances, rewards, order="ass")
    assert values(mdp) == [10, 10]
    assert values(mdp.with_rewards(2 * rewards)) == [20, 20]
    column = form(np.ones((2, 1)))
    assert values(cm.MDP.from_arrays(chances, column, order="ass")) == [10, 10]
    assert values(cm.MDP.from_pairs(chances[0], column, [0, 1])) == [10, 10]


def test_new_rewards_by_successor():
    chances, rewards = np.full((1, 2, 2), 0.5), np.array([[[0, 0.5], [0.5, 0]]])
    mdp = cm.MDP.from_arrays(chances, rewards, order="ass").with_rewards(2 * rewards)
    assert values(mdp) == [5, 5]
    assert mdp.reward_range == (0, 1)


@pytest.mark.parametrize("order", AXES)
def test_a_cube_of_new_rewards_needs_its_order(order):
    rng = np.random.default_rng(0)
    chances, rewards = rng.dirichlet(np.ones(3), (3, 3)), rng.random((3, 3, 3))
    mdp = cm.MDP.from_arrays(chances, np.zeros(3), order=order)
    expected = (chances * rewards).sum(2).transpose(AXES[order][:2][::-1])
    np.testing.assert_allclose(mdp.with_rewards(rewards, order=order).rewards, expected.ravel())
    with pytest.raises(cm.CertimdpError, match="Name the order"):
        mdp.with_rewards(rewards)
