"""The witness of the proofs for large models."""

from dataclasses import dataclass

from certimdp.certificate.certificate import Witness
from certimdp.model.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class SparseWitness(Witness):
    """These members take the place of `errors`. docs/proofs/sparse.md defines them."""

    values: Floats
    gain: float
    weights: Floats
    sweeps: int
    balance: float | None = None
