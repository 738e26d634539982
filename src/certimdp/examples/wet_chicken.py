"""Wet chicken, a standard test of improving on a policy from its log."""

from collections import defaultdict

from numpy.random import Generator

from certimdp.examples.example import Example, Outcome, require_within

Place = tuple[int, int]
SIZE, START = 5, (0, 0)
STROKES = {"drift": (0, 0), "hold": (-1, 0), "back": (-2, 0), "left": (0, -1), "right": (0, 1)}


def wet_chicken(*, exploration: float = 0.1) -> Example:
    """Keep a canoe as near to a waterfall as possible, without going over it.

    The state is (x, y): how far down the river, and how far across. The reward is the new x.
    The baseline keeps to the middle, but takes a uniform action with the chance `exploration`.
    """
    require_within(0, 1, exploration=exploration)

    def step(place: Place, action: str, rng: Generator) -> tuple[Place, float]:
        centre, turbulence, y = _course(place, action)
        return _landing(round(centre + rng.uniform(-turbulence, turbulence)), y)

    def outcomes(place: Place, action: str) -> list[Outcome]:
        centre, turbulence, y = _course(place, action)
        low, high = centre - turbulence, centre + turbulence
        chances: dict[tuple[Place, float], float] = defaultdict(float)
        for x in range(round(low), round(high) + 1):
            chances[_landing(x, y)] += (min(high, x + 0.5) - max(low, x - 0.5)) / (high - low)
        return [(to, chance, reward) for (to, reward), chance in chances.items() if chance > 1e-12]

    def baseline(place: Place) -> dict[str, float]:
        chances = dict.fromkeys(STROKES, exploration / len(STROKES))
        chances[_careful(*place)] += 1 - exploration
        return chances

    states = [(x, y) for x in range(SIZE) for y in range(SIZE)]
    today = {place: baseline(place) for place in states}
    return Example(step, outcomes, states, tuple(STROKES), (0.0, SIZE - 1.0), today)


def _course(place: Place, action: str) -> tuple[float, float, int]:
    """The mean of the next x, how far the turbulence can move it, and the next y."""
    (x, y), (down, across) = place, STROKES[action]
    current = 0.6 * y
    return x + down + current, 3.5 - current, min(max(y + across, 0), SIZE - 1)


def _landing(x: int, y: int) -> tuple[Place, float]:
    place = START if x >= SIZE else (max(x, 0), y)
    return place, float(place[0])


def _careful(x: int, y: int) -> str:
    if x <= 2 and y != 2:
        return "right" if y < 2 else "left"
    return ("drift", "hold", "back")[min(x, 2)]
