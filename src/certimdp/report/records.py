"""Results as plain data: a record for --json, and a DataFrame."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from certimdp.model.policy import Policy, Schedule
from certimdp.report.views import samples_by_state

if TYPE_CHECKING:
    import pandas as pd

    from certimdp.results.result import Result

_ATTRIBUTES = (
    "status", "certified", "loss_bound", "epsilon", "precision", "delta", "criterion", "start",
    "calls", "message", "method", "estimated_loss", "assumptions", "policy", "value_bounds",
    "best_bounds", "start_bounds", "values", "history", "forecast", "details", "improvement",
    "improvement_bounds", "baseline", "baseline_bounds", "changes",
)  # fmt: skip


def schedule_of(policy: Mapping[Any, Any]) -> dict[str, list[Policy]]:
    """The key `schedule`, with a policy for each step, if the policy changes with time."""
    if not isinstance(policy, Schedule):
        return {}
    return {"schedule": [policy.at(step) for step in range(len(policy.choices))]}


def record_of(result: "Result") -> dict[str, Any]:
    """A result's attributes by name. Pairs are spelt out, as JSON has no tuples for keys."""
    requests = {} if result.certified else result.sample_next
    return {name: getattr(result, name) for name in _ATTRIBUTES} | {
        **schedule_of(result.policy),
        "unseen": [_place(result, *pair) for pair in result.unseen],
        "sample_next": [_place(result, *pair) | {"calls": n} for pair, n in requests.items()],
    }


def _place(result: "Result", state: Any, action: Any) -> dict[str, Any]:
    """A pair, with its key if that decides the distribution of a shock."""
    place, rule = {"state": state, "action": action}, result.samples.problem.rule
    if rule and rule.keys:
        place["key"] = rule.keys[rule.key_of[result.samples.space.pair(state, action)]]
    return place


def frame_of(result: "Result") -> "pd.DataFrame":
    """A row per state, with the columns of policy.csv, the calls spent there, and the values.

    A schedule has these rows at step 0, and then each later step's states and actions. A randomised
    policy has a row for each action that it may play.
    """
    import pandas as pd

    space, certificate = result.samples.space, result.certificate
    actions = space.action_ids[certificate.plays(space.offsets)]

    def column(labels: list[Any]) -> "pd.Series":
        """Labels of mixed types are left alone: pandas would turn None and 3 into NaN and 3.0."""
        return pd.Series(labels, dtype=None if len(set(map(type, labels))) == 1 else object)

    frame = pd.DataFrame(
        {
            "state": column(list(space.states)),
            "action": column([space.actions[i] for i in np.atleast_2d(actions)[0].tolist()]),
            "value_low": certificate.value_bounds[:, 0],
            "value_high": certificate.value_bounds[:, 1],
            "calls": np.array(samples_by_state(result).tolist()),
            "value": result.values.array,
            "best_low": result.best_bounds.array[:, 0],
            "best_high": result.best_bounds.array[:, 1],
        }
    )
    if proved := certificate.improvement:
        frame["improvement_low"], frame["improvement_high"] = proved.bounds.T
    if certificate.weights is not None:
        pairs = np.flatnonzero(certificate.weights)
        frame = frame.take(space.state_of[pairs]).reset_index(drop=True)
        frame["action"] = column([space.actions[i] for i in space.action_ids[pairs].tolist()])
        frame.insert(2, "probability", certificate.weights[pairs])
    if certificate.schedule is None:
        return frame
    steps, states = np.divmod(np.arange(actions.size), space.n_states)
    timed = frame.astype({"calls": "Int64"}).reindex(range(actions.size))
    timed["state"] = frame["state"].take(states).reset_index(drop=True)
    timed["action"] = column(list(space.actions)).take(actions.ravel()).reset_index(drop=True)
    timed.insert(0, "step", steps)
    return timed
