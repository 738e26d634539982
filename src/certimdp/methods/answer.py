"""The proof that answers a task: for the given policy, for a safe one, or for the likely best."""

from certimdp.certificate.improvement.comparison import Comparison, proof_about, safest
from certimdp.certificate.proof import Evidence, Proof
from certimdp.methods.task import Task


def answer(task: Task, evidence: Evidence, chosen: Proof | None = None) -> Proof:
    """`chosen` is the proof to give if the task names no policy, and by default the likely one.

    Against a baseline it stands only if it certifies the task, or improves on the baseline most.
    """
    if task.policy is not None:
        chosen = proof_about(evidence, task.policy, task.start)
    chosen = chosen or evidence.likely().or_safer(task.epsilon)
    if task.baseline is None:
        return chosen
    other = proof_about(evidence, task.baseline, task.start)
    compared = Comparison(evidence, chosen, other, task.start)
    if task.policy is not None:
        return compared
    safe = safest(compared, task.baseline)
    near_best = task.epsilon is not None and task.certifies(compared.certificate)
    return compared if near_best and not task.certifies(safe.certificate) else safe
