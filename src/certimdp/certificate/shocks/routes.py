"""From draws of a shock and a criterion to the evidence that serves them."""

from certimdp.certificate.objectives.ongoing import AverageReward, DiscountedReward
from certimdp.certificate.proof import Evidence
from certimdp.certificate.shocks.ongoing import OngoingCourse
from certimdp.certificate.shocks.proof import ShockEvidence
from certimdp.certificate.shocks.region import Region
from certimdp.certificate.shocks.table import Table
from certimdp.model.arrays import Floats
from certimdp.model.criteria import Average, Criterion, Discounted
from certimdp.model.errors import CertimdpError
from certimdp.samples.draws import draws_in
from certimdp.samples.samples import Samples


def shock_evidence(
    samples: Samples, criterion: Criterion, delta: float, start: Floats | None
) -> Evidence:
    problem, draws = samples.problem, draws_in(samples.problem, samples.tally)
    region = Region.of(draws, delta)
    if not isinstance(criterion, Discounted | Average):
        raise CertimdpError(f"Shocks cannot be certified under {type(criterion).__name__}.")
    kind = AverageReward if isinstance(criterion, Average) else DiscountedReward
    objective = kind.of(problem, criterion)
    course = OngoingCourse(objective, Table.of(problem, objective), region)
    return ShockEvidence(course, draws, samples.space.n_states, start)
