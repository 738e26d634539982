"""The saved names of methods and their details. They are apart, as verifying loads no solver."""

import ast
from typing import Any

from certimdp.methods.adaptive.adaptive import Adaptive
from certimdp.methods.interval import Interval, IntervalDetails
from certimdp.methods.method import Method
from certimdp.methods.papers.bespoke import Bespoke, BespokeDetails, Episode
from certimdp.methods.papers.perturbed import PerturbedDetails, PerturbedPlanning
from certimdp.methods.papers.reduction import Reduction, ReductionDetails
from certimdp.methods.uniform import Uniform
from certimdp.storage.schema import Schema, put_together, take_apart

METHODS: Schema = {
    "Adaptive": (Adaptive, ""),
    "Uniform": (Uniform, ""),
    "Interval": (Interval, "support"),
    "Bespoke": (Bespoke, "scale"),
    "PerturbedPlanning": (PerturbedPlanning, "scale"),
    "Reduction": (Reduction, "span oracle"),
}

DETAILS: Schema = {
    "IntervalDetails": (IntervalDetails, "guaranteed reason bound"),
    "BespokeDetails": (BespokeDetails, "guaranteed reason warm_up episodes"),
    "Episode": (Episode, "accuracy n_max objective duality_gap allocation policy values"),
    "PerturbedDetails": (PerturbedDetails, "guaranteed reason calls_per_pair perturbation"),
    "ReductionDetails": (
        ReductionDetails,
        "guaranteed reason discount discounted_epsilon discounted_loss_bound oracle",
    ),
}


def identity(method: Method) -> Method | str:
    """What a run keeps of a method: a built-in one itself, and the `repr` of any other."""
    record = take_apart(method, METHODS)
    if record and all(identity(x) is x for x in record[1].values() if isinstance(x, Method)):
        return method
    return repr(method)


def method_in(text: str) -> Method | str:
    """The built-in method that format 1 wrote as `text`, or else the text. Nothing is run."""

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Call(ast.Name(name), [], settings):
                return put_together(name, {str(s.arg): read(s.value) for s in settings}, METHODS)
            case ast.Call(ast.Attribute(ast.Name("np")), [number]):
                return ast.literal_eval(number)
        return ast.literal_eval(node)

    try:
        method = read(ast.parse(text, mode="eval").body)
    except (SyntaxError, TypeError, ValueError):
        return text
    return method if isinstance(method, Method) else text
