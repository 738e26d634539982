"""When should a pump be overhauled? The evidence is a fleet's weekly inspection log."""

import numpy as np
import pandas as pd

import certimdp as cm

GRADES = ["new", "fair", "worn", "poor", "failed"]
WEARS = {"new": 0.1, "fair": 0.15, "worn": 0.25, "poor": 0.35}  # The chance to drop a grade.
RUNNING = {"new": 0, "fair": 20, "worn": 90, "poor": 200}  # The cost of a week, in euros.
OVERHAUL, BREAKDOWN = 500, 1500


def allowed(grade):
    return {"new": ["run"], "failed": ["replace"]}.get(grade, ["run", "overhaul"])


def cost_of(grade, action):
    return {"overhaul": OVERHAUL, "replace": BREAKDOWN}.get(action) or RUNNING[grade]


def today(grade):
    """The crew runs most pumps until they fail, and overhauls one when it has the time."""
    if len(allowed(grade)) == 1:
        return {allowed(grade)[0]: 1}
    return {"run": 0.9, "overhaul": 0.1}


def truth(grade, action):
    if action != "run":
        return {"new": 0.8, "fair": 0.2}
    return {grade: 1 - WEARS[grade], GRADES[GRADES.index(grade) + 1]: WEARS[grade]}


def made_up_log(pumps, weeks, rng):
    def draw(chances):
        return rng.choice(list(chances), p=list(chances.values()))

    for pump in range(pumps):
        grade = "new"
        for date in pd.date_range("2022-01-03", periods=weeks, freq="7D"):
            action = draw(today(grade))
            yield pump, date, grade, action, cost_of(grade, action)
            grade = draw(truth(grade, action))


rows = made_up_log(pumps=120, weeks=156, rng=np.random.default_rng(0))
pd.DataFrame(rows, columns=["pump", "date", "grade", "work", "cost"]).to_csv("log.csv", index=False)

samples = cm.read_samples(
    "log.csv",
    columns={"episode": "pump", "state": "grade", "action": "work"},
    states=GRADES,
    actions=allowed,
    reward_range=(0, BREAKDOWN),
    rewards=cost_of,
)
weekly = cm.Average(minimize=True)
result = cm.verify(cm.certify(samples, weekly, baseline=today))
low, high = result.improvement
print(f"From {result.calls:,} inspections, a proved saving of {low:.0f} to {high:.0f} a pump-week")
for grade in result.changes:
    print(f"When a pump is {grade}:", *(f"{a} {p:.0%}" for a, p in result.policy[grade].items()))

model = cm.MDP.from_rows(
    (grade, action, after, chance, cost_of(grade, action))
    for grade in GRADES
    for action in allowed(grade)
    for after, chance in truth(grade, action).items()
)
old, new = (cm.evaluate(model, rule, weekly).values["new"] for rule in (today, result.policy))
print(f"True weekly cost: {old:.0f} today, and {new:.0f} after the change")
assert low <= old - new <= high
