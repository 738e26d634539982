"""Tables as people and their programs save them: read like the clean one, or refused by cause."""

import bz2
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import certimdp as cm
from certimdp.formats.tables.numbers import parse_number

SAVED = Path(__file__).parent / "saved"
ENCODINGS = {"models/model_cp1252.csv": "cp1252", "models/model_utf16_bom.txt": "utf-16"}
MODELS, LOGS = (
    [path.relative_to(SAVED).as_posix() for path in sorted(SAVED.glob(pattern))]
    for pattern in ("*/model_*", "logs/*")
)
HEADER = "state,action,next_state,probability,reward\n"
BODY = "good,run,good,0.8,1\ngood,run,worn,0.2,1\nworn,run,worn,1,0.2\nworn,fix,good,1,-1\n"
MACHINE = HEADER + BODY


def with_first_column(name, cells):
    return "".join(map("{},{}\n".format, [name, *cells], MACHINE.splitlines()))


def gain(source, **options):
    mdp = cm.read_mdp(source, **options)
    assert mdp.space.n_pairs == 3
    return next(iter(cm.solve(mdp, cm.Average()).values.values()))


def counts(source):
    samples = cm.read_samples(source, reward_range=(-3000, 3000))
    cells = samples.tally
    pairs = map(samples.space.labels, cells.pairs)
    return list(zip(pairs, cells.successors, cells.rewards, cells.counts, strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_equals_the_clean_one(name):
    mdp = cm.read_mdp(SAVED / name, encoding=ENCODINGS.get(name))
    assert cm.solve(mdp, cm.Discounted(0.9)).values["good"] == pytest.approx(9803.163265, abs=2e-6)
    assert list(mdp.rewards) == list(cm.read_mdp(SAVED / "models/model_clean.csv").rewards)


@pytest.mark.parametrize("name", ENCODINGS)
def test_another_encoding_must_be_named(name):
    with pytest.raises(cm.CertimdpError, match=f"--encoding .*{ENCODINGS[name]}"):
        cm.read_mdp(SAVED / name)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_equals_the_clean_one(name):
    assert counts(SAVED / name) == counts(SAVED / "logs/log_clean.csv")


@pytest.mark.parametrize("name", ["log_savetxt.csv", "log_spaces.txt", None])
def test_a_log_of_numbers(tmp_path, name):
    path = SAVED / name if name else tmp_path / "log.txt"
    if not name:
        frame = pd.read_csv(SAVED / "log_spaces.txt", sep=" ")
        np.savetxt(path, frame, header=" ".join(frame.columns))
    samples = cm.read_samples(path, reward_range=(0, 1))
    assert list(samples.space.states) == [0, 1]
    assert samples.calls == 4
    assert samples.tally.counts[samples.tally.successors == samples.space.end].sum() == 2


@pytest.mark.parametrize("name", ["model_comment_after_id.csv", "model_comment_as_state.csv"])
def test_a_row_commented_out_is_not_read(name):
    assert gain(SAVED / name) == pytest.approx(2 / 3, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        MACHINE + "#worn,replace,good,1,5\n",
        MACHINE + "  ## worn,replace,good,1,5, too dear, for now\n",
        MACHINE.replace("good", "#1").replace("worn", "# 2"),
        MACHINE.replace("good", "#1") + "# worn,replace,#1,1,5\n",
        with_first_column("id", range(4)) + "#4,worn,replace,good,1,5\n",
        with_first_column("id", ["#1", "#2", "#3", "#4"]),
        with_first_column("check", ["ok", "#N/A", "#DIV/0!", ""]),
        MACHINE + "Grand Total,,,3,1.2\n\nPrepared by the plant, March 2026\n* estimated\n",
        MACHINE + "(4 rows)\n",
        MACHINE + "Total,,,3,1.2\nExported on 2026-03-01\n",
        f"Here it is:\n```csv\n{MACHINE}```\nAny questions?\n",
        *(f"{MACHINE}{mark}worn,replace,good,1,5\n" for mark in ("//", "// ", "% ", "-- ")),
        HEADER + "[-],[-],[-],%,EUR\n" + BODY,
        "s_t,a,s_{t+1},P(s'|s a),reward_eur\n" + BODY,
        "State (s),Action (a),Next state (s'),Chance,Reward (r)\n" + BODY,
        "source,action,target,p,R [$]\n" + BODY,
        MACHINE.replace(",", "   ").replace("\n", " \n "),
        HEADER + "".join(f'"{i}",{row}\n' for i, row in enumerate(BODY.splitlines(), 1)),
        MACHINE.replace("probability", "probability (%)"),
    ],
)
def test_more_of_the_same_kinds(save, text):
    assert gain(save(text)) == pytest.approx(2 / 3, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((SAVED / "model_case_slip.csv").read_text(), "line 5: the states 'worn' and 'Worn'"),
        (MACHINE.replace("worn,run", "worn,Run"), "line 4: the actions 'run' and 'Run'"),
        (MACHINE + "#new,replace,good,1,5\n", "line 6: .* may be a comment or data"),
        (with_first_column("why", ["a", "#12", "", ""]), "line 3: .* may be a comment or data"),
        ("a,s,sp,p,r\ngo,0,0,1,1\n#stop,0,0,1,5\n", "line 3: .* may be a comment or data"),
        (MACHINE + "wor", "line 6: the probability is blank"),
        (MACHINE + "\nworn,replace,good,,\n", "line 7: the probability is blank"),
        (MACHINE.replace("reward", "reward (cumulative)"), "no column 'reward'"),
        (MACHINE.replace(",-1", ",-€1").replace(",0.2\n", ",$0.2\n"), "Use one currency"),
        (HEADER + "0,a,1,1,0,5\n1,a,0,1,2,5\n", "line 2: there are more cells"),
        ("s a sp p r note\n0 a 0 1 2 x\n0 b 1 2 3\n", "line 3: a cell is missing"),
    ],
)
def test_a_doubt_is_refused_with_its_cause(save, text, message):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.read_mdp(save(text))


def test_labels_that_differ_only_in_case_can_be_guarded(save):
    text = MACHINE.replace("worn", '\'"Good"')
    assert list(cm.read_mdp(save(text)).states) == ["good", "Good"]


def test_a_frame_has_no_comments():
    rows = [["# 1", "a", "b", 1, 0], ["b", "a", "b", 1, 0]]
    frame = pd.DataFrame(rows, columns=HEADER.strip().split(","))
    assert list(cm.read_mdp(frame).states) == ["# 1", "b"]


def test_a_log_is_not_joined_across_a_row_commented_out(save):
    text = "episode,state,action,reward\n1,a,go,1\n# 1,b,go,1\n{},c,go,1\n{},a,,\n"
    with pytest.raises(cm.CertimdpError, match="line 3: this row is commented out"):
        counts(save(text.format(1, 1)))
    assert [cell[0] for cell in counts(save(text.format(2, 2)))] == [("c", "go")]


def test_a_last_state_is_no_footnote(save):
    text = "episode,state,action,reward\n1,as new,a,1\n\n2,as new,a,1\n2,very worn,,\n"
    assert len(counts(save(text))) == 1
    text = "state,action,reward,episode\nas new,a,1,1\n\nas new,a,1,2\nvery worn,,,2\n"
    assert len(counts(save(text))) == 1


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("($1,250.50)", ".", -1250.5),
        ("-1.250,50 €", ",", -1250.5),
        ("$-3", None, -3),
        ("CHF 1'250.5", ".", 1250.5),
        ("1\u202f250", None, 1250),
        ("12,34,567.5", ".", 1234567.5),
        ("1.234.567", ",", 1234567),
        ("1e-3-", ".", -1e-3),
        *((cell, ".", np.nan) for cell in ["1,250", "12,34.5", "1.250,5", "-5-", "--5", "(5"]),
    ],
)
def test_amounts(cell, mark, number):
    np.testing.assert_equal(parse_number(cell, mark), number)


def test_one_clear_cell_settles_the_thousands(save):
    text = HEADER + '0,a,0,1,"1,250"\n0,b,0,1,"2,400.75"\n'
    assert list(cm.read_mdp(save(text)).rewards) == [1250, 2400.75]


def test_compressed_text(tmp_path):
    for suffix, module in ("bz2", bz2), ("xz", lzma):
        (path := tmp_path / f"m.csv.{suffix}").write_bytes(module.compress(MACHINE.encode()))
        assert gain(path) == pytest.approx(2 / 3, abs=1e-6)
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        for name in "a.csv", "b.csv", "__MACOSX/._a.csv":
            archive.writestr(name, MACHINE)
    with pytest.raises(cm.CertimdpError, match="holds 2 files"):
        cm.read_mdp(tmp_path / "m.zip")


@pytest.mark.parametrize("form", ["{!r}", "{:.60f}", "{:.18e}"])
@pytest.mark.parametrize("marks", [",.", ";,", " ."])
def test_floats_are_parsed_exactly(save, form, marks):
    rng = np.random.default_rng(0)
    rewards = (rng.normal(size=1500) * 10.0 ** rng.integers(-25, 25, 1500)).tolist()
    text = HEADER + "".join(f"0,{i},0,1,{form.format(x)}\n" for i, x in enumerate(rewards))
    assert list(cm.read_mdp(save(text.translate(str.maketrans(",.", marks)))).rewards) == rewards


def test_a_randomised_policy(save):
    robot, path = cm.read_mdp(SAVED / "robot.csv"), SAVED / "robot_mixed_policy.csv"
    values = cm.evaluate(robot, cm.read_policy(path, robot), cm.Average()).values
    assert values["lo"] == pytest.approx(2.9762886598, abs=1e-6)
    with pytest.raises(cm.CertimdpError, match=r"line 2: in state 'lo', .* sum to 0\.95"):
        cm.read_policy(save(path.read_text().replace("0.75", "0.7")), robot)
