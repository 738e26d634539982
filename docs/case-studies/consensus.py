"""How likely can a scheduler make two processes disagree on a shared coin?"""

import certimdp as cm

K = 2
TOP = 4 * (K + 1)
FLIP, WRITE, READ, DONE = range(4)
START = TOP // 2, (FLIP, 0), (FLIP, 0)  # The shared counter, and each process's stage and coin.


def moves(counter, stage, coin):
    """The equally likely results of one process's next move."""
    if stage == FLIP:
        return [(counter, (WRITE, side)) for side in (0, 1)]
    if stage == WRITE:
        return [(counter + 2 * coin - 1, (READ, 0))]
    if counter <= 2 or counter >= TOP - 2:
        return [(counter, (DONE, int(counter > 2)))]
    return [(counter, (FLIP, 0))]


def actions(state):
    """The scheduler picks a process that is not done."""
    return [who for who in (1, 2) if state[who][0] != DONE] or [0]


def successors(state, who):
    if who == 0:
        return [state]
    results = moves(state[0], *state[who])
    return [(n, own, state[2]) if who == 1 else (n, state[1], own) for n, own in results]


def step(state, who, rng):
    options = successors(state, who)
    return options[rng.integers(len(options))]


def disagree(state):
    return {state[1], state[2]} == {(DONE, 0), (DONE, 1)}


states = [START]
for state in states:
    ahead = [after for who in actions(state) for after in successors(state, who)]
    states += [after for after in dict.fromkeys(ahead) if after not in states]

model = cm.MDP.from_rows(
    (state, who, after, 1 / len(successors(state, who)), 0)
    for state in states
    for who in actions(state)
    for after in successors(state, who)
)

if __name__ == "__main__":
    question = cm.Reachability(disagree)
    protocol = cm.Simulator(step, states=states, actions=actions, successors=successors)
    result = cm.learn(protocol, question, precision=0.1, start=START, seed=0)
    low, high = cm.verify(result).best_bounds[START]
    print(f"{len(states)} states")
    print(f"Published:    {13 / 120:.6f}")
    print(f"Solved:       {cm.solve(model, question).values[START]:.6f}")
    print(f"From samples: {low:.3f} to {high:.3f}, after {result.calls:,} calls")
    assert low <= 13 / 120 <= high
