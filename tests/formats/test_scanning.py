"""The short cut through long files gives what pandas gives, or gives up."""

import numpy as np
import pytest

import certimdp as cm
from certimdp.formats.tables import delimited, scanning
from certimdp.formats.tables.scanning import scan_rows

TYPES = dict(enumerate(["S16", "S8", "f8", "S1", "i8"]))
LABELS = ["", "7", "007", "worn out", '"a,b"', '""', "é", "# no", "12345678", "a label of twenty"]
NUMBERS = ["", "0", "-3", "0.25", "1.", "1e5", "-1.5E-07", "12345678.125", "0.1234567890123456789"]
ODD = [
    'a"b',
    '"a""b"',
    '"a\nb"',
    '"a"b',
    "a\rb",
    "a\0b",
    "a\tb",
    ".5",
    "+1",
    " 1",
    "1e",
    "nan",
    "-",
]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(scanning, "CHUNK", 97)


def written(tmp_path, rows, end="\n", last=True):
    text = end.join(["a,b,c,d,e", *map(",".join, rows)]) + end * last
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    return path


def assert_as_pandas(path, frame):
    texts = {i: own for i, own in TYPES.items() if own[0] == "S"}
    theirs = delimited.parse_rows(path, None, 1, range(5), dtype=texts)
    for i in TYPES:
        np.testing.assert_array_equal(frame[i].to_numpy(), theirs[i].to_numpy())


def random_rows(rng, size):
    choices = LABELS, LABELS, NUMBERS, LABELS, ["0", "12", "123456789012345"]
    return [[own[rng.integers(len(own))] for own in choices] for _ in range(size)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("last", [False, True])
def test_tidy_rows_are_read_as_by_pandas(tmp_path, end, last):
    for seed in range(10):
        path = written(tmp_path, random_rows(np.random.default_rng(seed), 1 + 9 * seed), end, last)
        assert_as_pandas(path, scan_rows(path, ",", TYPES))


@pytest.mark.parametrize("odd", [*ODD, "1,2", "1" * 20, "9007199254740993e3", "1e400"])
def test_an_odd_cell_is_read_alike_or_left_to_pandas(tmp_path, odd):
    given_up = 0
    for column in range(5):
        rows = random_rows(np.random.default_rng(column), 12)
        rows[7][column] = odd
        if (frame := scan_rows(path := written(tmp_path, rows), ",", TYPES)) is not None:
            assert_as_pandas(path, frame)
        given_up += frame is None
    assert given_up


def test_numbers_are_rounded_as_python_rounds_them(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "CHUNK", 2**16)
    rng = np.random.default_rng(0)
    values = (rng.standard_normal(8000) * 10.0 ** rng.integers(-200, 12, 8000)).tolist()
    cells = [format(x, spec) for x in values for spec in ("", ".18e", ".6g", ".3f")]
    (path := tmp_path / "numbers.csv").write_text("\n".join(["x", *cells]))
    assert scan_rows(path, ",", {0: "f8"})[0].tolist() == list(map(float, cells))


def test_a_scanned_log_has_the_same_samples_and_complaints(tmp_path, monkeypatch):
    rng, path = np.random.default_rng(0), tmp_path / "log.csv"
    rows = [f"s{rng.choice(3)};{i % 2};{rng.integers(4) / 4};s{rng.choice(3)}" for i in range(99)]
    lines = ["state;action;reward;next_state", *rows[:50], "", "# a remark", *rows[50:]]
    path.write_text("\n".join(lines))
    usual = cm.read_samples(path, reward_range=(0, 1))
    monkeypatch.setattr(delimited, "LONG_FILE", 0)
    monkeypatch.setattr(delimited, "parse_rows", None)
    scanned = cm.read_samples(path, reward_range=(0, 1))
    assert scanned.space == usual.space
    np.testing.assert_equal(vars(scanned.tally), vars(usual.tally))
    path.write_text("\n".join([*lines, "s0;1;;s1", rows[0]]))
    with pytest.raises(cm.CertimdpError, match="line 103: the reward is blank"):
        cm.read_samples(path, reward_range=(0, 1))
