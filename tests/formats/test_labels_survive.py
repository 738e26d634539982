"""Any label survives writing and reading, in every format, and no cell can run as a formula."""

import csv
import random
from ast import literal_eval

import pytest

import certimdp as cm

PIECES = [
    *"\r\n\t\0\x01\x1b\x7f\x85\u2028\ufeff\uffff\ud800\xa0 ,;|\"'\\=+-@#%[]():/.*$aAé1",
    *["//", "% "],
    *["e\u0301", "\r\n", "😀", "007", "1.0", "1e+05", "1e5", "NA", "nan", "TRUE", "True", "#N/A"],
    *["_x000D_", "_x005F_", "Total", "Source: ", "```", "---", "state", "# ", "2026-03-01", ""],
]


def labels(rng, count):
    texts = ("".join(rng.choices(PIECES, k=rng.choice([1, 1, 2, 4]))) for _ in range(count))
    return list(dict.fromkeys(texts))


def ring(states, actions):
    """Each state has two actions, and a reward that tells its pairs apart."""
    return [
        (state, actions[(i + k) % len(actions)], states[i - 1], 1, 2 * i + k)
        for i, state in enumerate(states)
        for k in (0, 1)
    ]


def models(seed):
    rng = random.Random(seed)
    yield ring(labels(rng, 150), labels(rng, 150))
    yield ring(["1", "2", "-3"], [1, "1"])
    for _ in range(4):
        yield ring(labels(rng, 2), [*labels(rng, 1), "other"])


def rows_of(mdp, name=lambda state: state):
    pairs = map(mdp.space.labels, range(mdp.space.n_pairs))
    return {
        (name(state), action, name(mdp.states[successor]), 1, reward)
        for (state, action), successor, reward in zip(
            pairs, mdp.outcomes.successors, mdp.rewards, strict=True
        )
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["m.csv", "m.tsv", "m.csv.gz", "m.xlsx", "m.parquet"])
def test_in_a_table(tmp_path, name, seed):
    for rows in models(seed):
        cm.write_mdp(cm.MDP.from_rows(rows), tmp_path / name)
        assert rows_of(cm.read_mdp(tmp_path / name)) == set(rows)


@pytest.mark.parametrize("seed", range(3))
def test_in_drn(tmp_path, seed):
    for rows in models(seed):
        cm.write_mdp(cm.MDP.from_rows(rows), tmp_path / "m.drn")
        back = cm.read_mdp(tmp_path / "m.drn")
        names = {state: literal_eval(text) for state, text in back.valuations.items()}
        assert rows_of(back, names.get) == set(rows)


@pytest.mark.parametrize("seed", range(3))
def test_in_a_saved_policy(tmp_path, seed):
    simulator = cm.MDP.from_rows(next(models(seed))).simulator()
    result = cm.learn(simulator, cm.Discounted(0), budget=2000, seed=0)
    result.save(tmp_path)
    assert dict(cm.read_policy(tmp_path / "policy.csv", simulator)) == dict(result.policy)
    assert dict(cm.load(tmp_path).policy) == dict(result.policy)
    with open(tmp_path / "policy.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 1 + len(result.policy)
    for cell in (cell for row in rows for cell in row[:2]):
        assert cell[0] not in "=+-@\t\r" or float(cell) < 0


def test_a_label_too_long_for_a_sheet_is_refused(tmp_path):
    with pytest.raises(cm.CertimdpError, match="32,767 characters"):
        cm.write_mdp(cm.MDP.from_rows(ring(["x" * 40_000], "ab")), tmp_path / "m.xlsx")
