import gzip
import io

import numpy as np
import pandas as pd
import pytest

import certimdp as cm

HEADER = "state,action,next_state,probability,reward\n"
ROWS = [
    ("NA", "wait", "NA", 0.75, 1.5),
    ("NA", "wait", "usé", 0.25, -2.0),
    ("NA", "fix", "NA", 1.0, -0.5),
    ("usé", "fix", "NA", 1.0, -1234.0),
]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "semicolons with decimal commas": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case and spaces": " State , ACTION,Next State,Probability ,reward\n" + BODY,
    "public header": '"idstatefrom","idaction","idstateto","probability","reward"\n' + BODY,
    "title rows": 'The "5 inch pump, model 2\nstate: draft,,,,\n\n' + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "comment": CLEAN + "# checked\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "other columns": "".join(f"x,{line},é\n" for line in CLEAN.splitlines()),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "fractions and percents": CLEAN.replace("0.75", "3/4").replace("0.25", "25%"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


def rows_of(mdp):
    space, outcomes = mdp.space, mdp.outcomes
    pairs = np.repeat(range(space.n_pairs), np.diff(outcomes.indptr))
    successors = [[*space.states, "the end"][i] for i in outcomes.successors]
    entries = zip(pairs, successors, outcomes.probabilities, mdp.outcome_rewards, strict=True)
    return {(*space.labels(pair), *rest) for pair, *rest in entries}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it(save, variant):
    mdp = cm.read_mdp(save(VARIANTS[variant]))
    assert rows_of(mdp) == set(ROWS)
    assert not mdp.notes


def test_every_container(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))
    (tmp_path / "m.CSV.GZ").write_bytes(gzip.compress(GERMAN.encode()))
    frame.to_parquet(tmp_path / "m.parquet")
    with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Model", startrow=3, startcol=2, index=False)
    for source in frame, frame.set_index(["state", "action"]), *tmp_path.iterdir():
        assert rows_of(cm.read_mdp(source)) == set(ROWS)


def test_sheets_with_several_models_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "m.xlsx") as book:
        for name in "old", "new":
            pd.read_csv(io.StringIO(f"{HEADER}0,{name},0,1,2")).to_excel(book, sheet_name=name)
    with pytest.raises(cm.CertimdpError, match=r"several models.*\['old', 'new'\]"):
        cm.read_mdp(tmp_path / "m.xlsx")
    assert rows_of(cm.read_mdp(tmp_path / "m.xlsx", sheet="new")) == {(0, "new", 0, 1, 2)}


def test_other_names_and_encodings(save):
    path = save(CLEAN.replace("reward", "Gewinn (€)"), encoding="cp1252")
    with pytest.raises(cm.CertimdpError, match="Save it as UTF-8"):
        cm.read_mdp(path)
    assert rows_of(cm.read_mdp(path, columns={"reward": "Gewinn (€)"}, encoding="cp1252")) == {
        *ROWS
    }


def test_whole_numbers_become_sorted_ints_and_other_labels_stay_apart(save):
    assert list(cm.read_mdp(save(HEADER + "10,0,2.0,1,0\n2,0,10.0,1,0")).states) == [2, 10]
    labels = ["7", "007", "1.1", "1.10", "True", "nan"]
    mdp = cm.read_mdp(save(HEADER + "".join(f"{x},a,{x},1,0\n" for x in labels)))
    assert list(mdp.states) == labels


def spread(*chances):
    others = "".join(f"{i},a,0,1,0\n" for i in range(1, len(chances)))
    return HEADER + "".join(f"0,a,{i},{p},{i}\n" for i, p in enumerate(chances)) + others


@pytest.mark.parametrize(
    "chances",
    [[0.333] * 3, [0.33] * 3, [0.167] * 6, [0.999988, 1.23457e-05], [0.33333334] * 3],
    ids=str,
)
def test_rounding_is_normalised_and_reported(save, chances):
    mdp = cm.read_mdp(save(spread(*chances)))
    assert mdp.rewards[0] == pytest.approx(np.average(range(len(chances)), weights=chances))
    assert "normalised at 1 of" in mdp.notes[0]


@pytest.mark.parametrize(
    "chances",
    [[0.5, 0.4], [0.3] * 3, [0.5, 0.49], [0.9999], [0.999, 0.0005], [0.02] * 49, [0.6, 0.5]],
    ids=str,
)
def test_a_real_shortfall_names_its_row(save, chances):
    with pytest.raises(cm.CertimdpError, match="line 2: at state 0, action 'a', the probabilit"):
        cm.read_mdp(save(spread(*chances)))


def test_a_successor_may_come_twice(save):
    assert cm.read_mdp(save(HEADER + "0,0,0,0.25,4\n0,0,0,0.25,4\n0,0,0,0.5,0")).rewards == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("reward", "unit_cost"), "no column 'reward'.*--column cost=NAME"),
        (CLEAN.replace("\n", ",Reward\n", 1), "both 'reward' and 'Reward'"),
        (CLEAN + CLEAN, "line 6: the header comes again.*several models"),
        (CLEAN + BODY, "line 6: .* duplicate of line 2"),
        ("title\n\n" + CLEAN.replace("-0.5", ""), "line 6: the reward is blank"),
        (CLEAN.replace("-0.5", "NaN"), "line 4: the reward 'NaN' is not a finite number"),
        (CLEAN.replace("-0.5", "5 kg"), "line 4: the reward '5 kg'"),
        (CLEAN.replace("-0.5", "-0,5"), "line 4: there are more cells"),
        (CLEAN.replace("-1234.0", '"-1,234"'), "line 5: .* thousands separator"),
        (GERMAN.replace("-1234,0", "-1.234"), "line 5: .* thousands separator"),
        (HEADER.replace(",", ";") + "0;0;0;1;1.234", "line 2: .* thousands separator"),
        (CLEAN.replace("0.25", "-0.25"), "line 3: .* probability is -0.25"),
        (CLEAN.replace("usé", "used", 1), "line 3: .* 'used', which has no rows"),
        (CLEAN.replace("fix", '"fix', 1), "close every quote"),
        (HEADER + '0,0,0,"[0.4, 1]",0', "interval model"),
        ("idoutcome," + HEADER + "0,0,0,0,1,0\n1,0,0,0,1,5", "line 3: .* several models"),
        (HEADER + "0,0,0,0.0005,0\n" * 2000 + "0,0,0,0,5,5", "line 2002"),
    ],
)
def test_the_message_names_the_cause(save, text, message):
    with pytest.raises(cm.CertimdpError, match=message):
        cm.read_mdp(save(text))


@pytest.mark.parametrize("name", ["m.csv.gz", "m.xlsx", "m.parquet", "m.xls", "m.sta", "m.jani"])
def test_a_file_that_is_not_what_it_says(save, name):
    with pytest.raises(cm.CertimdpError, match=name):
        cm.read_mdp(save(CLEAN, name))


@pytest.mark.parametrize("name", ["m.csv", "m.tsv.gz", "m.xlsx", "m.parquet"])
@pytest.mark.parametrize("states", [[5, -1, 2], ["=1+1", "007", ' a,"b"\n'], ["NA", "", "é"]])
def test_a_written_table_reads_back(tmp_path, name, states):
    a, b, c = states
    rows = [(a, "@go", b, 0.1, 1 / 8), (a, "@go", c, 0.9, -2e-9, True), (b, "x", c, 1, 0)]
    mdp = cm.MDP.from_rows([*rows, (c, "x", a, 1, 1e9)])
    cm.write_mdp(mdp, tmp_path / name)
    assert rows_of(cm.read_mdp(tmp_path / name)) == rows_of(mdp)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_long_table_with_decimal_commas_keeps_every_digit(save):
    rewards = np.random.default_rng(0).normal(size=3000).round(9)
    text = HEADER + "".join(f"{s},0,0,1,{reward}\n" for s, reward in enumerate(rewards))
    mdp = cm.read_mdp(save(text.replace(",", ";").replace(".", ",")))
    np.testing.assert_allclose(mdp.rewards, rewards, rtol=1e-15)


def test_a_table_with_no_rewards_is_read_once_that_is_said(tmp_path):
    path = tmp_path / "coin.csv"
    path.write_text(
        "A coin\nstate,action,next_state,probability\n"
        "air,fair,heads,0.5\nair,fair,tails,0.5\nair,bent,heads,0.7\nair,bent,tails,0.3\n"
        "heads,rest,heads,1\ntails,rest,tails,1\n"
    )
    with pytest.raises(cm.CertimdpError, match="If there is none, say --column reward= "):
        cm.read_mdp(path)
    coin = cm.read_mdp(path, columns={"reward": None})
    assert "no rewards" in coin.notes[0]
    assert cm.solve(coin, cm.Reachability(["heads"])).values["air"] == pytest.approx(0.7)
    with pytest.raises(cm.CertimdpError, match="no column 'price'"):
        cm.read_mdp(path, columns={"reward": None, "cost": "price"})
