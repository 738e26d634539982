"""Which column of a table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from shlex import quote
from typing import Any
from unicodedata import normalize

from certimdp.model.arrays import Bools
from certimdp.model.errors import CertimdpError

Names = Mapping[str, str | None]

# Each role answers to its own name and to these, or their plurals.
# Case, spaces and punctuation do not count.
ALIASES = {
    "state": (
        *("idstatefrom", "idstate", "from_state", "state_from", "current_state", "source_state"),
        *("observation", "obs", "s"),
    ),
    "action": ("idaction", "decision", "a"),
    "next_state": (
        *("idstateto", "to_state", "state_to", "state_next", "new_state", "successor", "next"),
        *("next_observation", "next_obs", "next_s", "s_next", "s'", "sp", "s2"),
        *("state'", "s_prime", "state_prime", "successor_state", "resulting_state"),
    ),
    "probability": (
        "prob",
        "p",
        "chance",
        "probabilities",
        "transition_probability",
        "transition_prob",
    ),
    "reward": ("r", "immediate_reward"),
    "terminated": ("terminal", "termination", "is_terminal", "is_terminated"),
    "truncated": ("timeout", "truncation", "is_truncated"),
    "done": ("is_done",),
    "episode": ("episode_id", "trajectory", "trajectory_id"),
    "step": ("timestep", "period", "t"),
    "timestamp": (
        *("datetime", "ts", "created_at", "logged_at", "recorded_at", "event_time", "time_utc"),
        *("timestamp_utc", "timestamp_ms", "unix_time", "epoch_ms", "epoch_seconds"),
    ),
    "time": ("time_of_day", "clock"),
    "model": ("idoutcome", "model_id"),
}
# Words that mean the state and the next state only if both are there, and no better names are.
ENDS = (
    *(("from", "to"), ("source", "target"), ("origin", "destination")),
    *(("startstate", "endstate"), ("st", "st1")),
)
# Ways to name the reward's column. A cost may only be minimised; a payoff is never taken for one.
AMOUNTS = ("reward", "cost", "payoff")
NUMERIC = frozenset(
    [
        *("probability", "reward", "low", "high", "duration", "step", "count", "calls"),
        *("source", "choice", "target"),
    ]
)

_UNIT = re.compile(
    r"\s*[(\[](?!.*(?:cum|total|sum|running|prev|next|cost)).*[)\]]\s*$"
    r"|[ _](?:in[ _])?(?:eur|usd|gbp|chf|pct|percent)\s*$",
    re.IGNORECASE,
)
_SYMBOL = re.compile(r"\s*\([sa]\W?\)\s*$", re.IGNORECASE)
_SUFFIXES = dict.fromkeys(["state", "action", "next_state"], _SYMBOL)
_SUFFIXES |= dict.fromkeys(["reward", "probability"], _UNIT)
_SUFFIXES["duration"] = re.compile(
    r"\s*[(\[].*[)\]]\s*$"
    r"|[ _](?:in[ _])?(?:m?s|(?:sec|second|min|minute|h|hr|hour|day|week)s?)\s*$",
    re.IGNORECASE,
)
_COST = re.compile(r"cost|kosten|expense|penalt|loss")
_NO_COST = re.compile(r"neg|minus|profit|reward|saving|saved|avoided")


@dataclass(frozen=True)
class Columns:
    """The roles that a reader needs or can use, and the user's `names` for some of them.

    A name of None says that no column plays that role, and excuses it if it is `waivable`. Unless
    the table is `nameable`, the user has no way to give names for it, so no message advises that.
    A role that has no column by any usual name answers to its name among the `fallbacks`.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    names: Names = field(default_factory=dict)
    nameable: bool = field(default=True, kw_only=True)
    waivable: Sequence[str] = field(default=(), kw_only=True)
    fallbacks: Names = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        roles = [*self.required, *self.optional]
        if "reward" in roles:
            roles += AMOUNTS[1:]
        if len(amounts := [role for role in AMOUNTS if self.names.get(role)]) > 1:
            raise CertimdpError(f"Name one column only, as the {' or as the '.join(amounts)}.")
        for role in self.names:
            if role not in roles:
                raise CertimdpError(
                    f"No column has the role {role!r}. The roles here are {', '.join(roles)}."
                )

    def are_costs(self, title: str) -> bool:
        """Whether the reward's column, which is called `title`, holds costs."""
        if self.names.get("cost") or self.names.get("payoff"):
            return bool(self.names.get("cost"))
        return bool(_COST.search(_key(title))) and not _NO_COST.search(_key(title))

    @cached_property
    def _names(self) -> Names:
        """`names`, with a cost or a payoff in the role of the reward."""
        names = {role: name for role, name in self.names.items() if role not in AMOUNTS}
        amount = next(filter(None, map(self.names.get, AMOUNTS)), None)
        return names | {"reward": amount} if amount else names

    def find(self, header: Sequence[object]) -> dict[str, list[int]]:
        """For each role that `header` has, the positions that could play it."""
        keys = [_key(name) for name in header]
        claimed = {_key(name) for name in self.names.values() if name}
        found = {}
        for role in (*self.required, *self.optional):
            choices = []
            if role not in self._names:
                kinds = [role]
                if role == "reward":
                    kinds = [kind for kind in AMOUNTS if kind not in self.names]
                choices = [
                    (spelling, choice - claimed)
                    for kind in kinds
                    for spelling in (keys, _without_suffix(header, role))
                    for choice in ({_key(kind)}, _other_keys(kind))
                ]
            if name := self._names.get(role, self.fallbacks.get(role)):
                free = ["" if key in claimed else x for key, x in zip(keys, header, strict=True)]
                spellings = keys, _without_suffix(free, role), _without_suffix(free, "reward")
                choices += [(spelling, {_key(name)}) for spelling in spellings]
            for spelling, choice in choices:
                if positions := [i for i, key in enumerate(spelling) if key in choice]:
                    found[role] = positions
                    break
        ends = {"state", "next_state"}
        if ends <= {*self.required, *self.optional} and ends.isdisjoint([*found, *self.names]):
            for here, there in [pair for pair in ENDS if set(pair) <= set(keys) - claimed][:1]:
                found |= {"state": [keys.index(here)], "next_state": [keys.index(there)]}
        return found

    def margins(self, body: Any, skipped: Bools) -> Bools:
        """The rows of `body` that are no data for this reader, given those `skipped` by all."""
        return skipped

    def missing(self, header: Sequence[object]) -> list[str]:
        """The roles, required or named by the user, that `header` lacks."""
        found = self.find(header)
        waived = [role for role in self.waivable if self.names.get(role, "") is None]
        required = [role for role in self.required if role not in waived]
        needed = dict.fromkeys([*required, *(r for r, name in self._names.items() if name)])
        return [role for role in needed if role not in found]

    def positions(self, header: Sequence[object], where: str) -> dict[str, int]:
        """The position of each role in `header`, or an error that says how to name it."""
        shown = [str(name).strip() for name in header]
        if missing := self.missing(header):
            has_costs = any(_COST.search(_key(name)) for name in header)
            roles = ["cost" if has_costs and role == "reward" else role for role in missing]
            advice = self._advice(*roles)
            for role in (r for r in roles if r in self.waivable and not self._names.get(r)):
                advice += (
                    f". If there is {f'no {role}' if roles[1:] else 'none'}, say --column {role}= "
                    f"(columns={{{role!r}: None}})"
                )
            titles = " and no column ".join(repr(self._names.get(r) or r) for r in missing)
            raise CertimdpError(
                f"{where}: there is no column {titles}. The columns are "
                f"{[name[:40] for name in shown[:20] if name]}. "
                f"Add {'them' if roles[1:] else 'it'}, or {advice}."
            )
        found = self.find(header)
        for role, (first, *others) in found.items():
            if others:
                raise CertimdpError(
                    f"{where}: both {shown[first]!r} and {shown[others[0]]!r} could be the {role} "
                    f"column. Remove one, or {self._advice(role)}."
                )
        return {role: positions[0] for role, positions in found.items()}

    def _advice(self, *roles: str) -> str:
        if not self.nameable:
            titles = " and ".join(map(repr, roles))
            return f"rename the right column{'s' * (len(roles) > 1)} to {titles}"
        if len(roles) == 1:
            return how_to_name(roles[0])
        flags = " ".join(f"--column {role}=NAME" for role in roles)
        return f"name them with {flags} (columns={dict.fromkeys(roles, 'NAME')})"


def how_to_name(role: str, name: str = "NAME") -> str:
    """The advice, for messages, to name a column."""
    return f"name it with --column {quote(f'{role}={name}')} (columns={{{role!r}: {name!r}}})"


def in_percent(title: str) -> bool:
    """Whether a column's name says that it holds percents."""
    return re.search("%|pct|percent", title.lower()) is not None


def _without_suffix(header: Sequence[object], role: str) -> list[str]:
    """The keys without what may follow this role's name: `Reward (EUR)`, `Action (a)`."""
    suffix = _SUFFIXES.get(role)
    return [_key(suffix.sub("", str(name)[:200])) for name in header] if suffix else []


@cache
def _other_keys(role: str) -> set[str]:
    keys = {_key(name) for name in (role, *ALIASES.get(role, ()))}
    return keys | {f"{key}s" for key in keys if len(key) > 3}


def _key(name: object) -> str:
    text = re.sub("[\u2019\u2032\u00b4]", "'", str(name))
    return re.sub(r"[^\w']|_", "", normalize("NFKC", text).casefold())
