"""De Soete's penalty method for the least-squares ultrametric, as Lynch and DeGruttola used."""

import numpy as np

from trajecta.numerics.condensed import inner, leaf_count
from trajecta.numerics.trees import link
from trajecta.runtime import progress
from trajecta.runtime.arrays import Floats
from trajecta.runtime.errors import TrajectaError
from trajecta.runtime.jit import kernel

MOST_LEAVES = 300
_ROUNDS = 12
_GROWTH = 10.0
_TOLERANCE = 1e-12


def solve(target: Floats) -> Floats:
    """Minimise loss + rho * penalty for rising rho, then make the result exactly ultrametric."""
    from scipy.optimize import minimize

    leaves = leaf_count(target)
    if leaves > MOST_LEAVES:
        raise TrajectaError(
            f"The sumt solver takes O(n^3) a step and is limited to {MOST_LEAVES} leaves, "
            f"not {leaves:,}. Use the default solver."
        )
    unit = float(target.max(initial=0)) or 1.0
    scaled = target / unit

    def objective(fitted: Floats, rho: float) -> tuple[float, Floats]:
        gradient = np.zeros(len(fitted))
        residual = fitted - scaled
        value = inner(residual, residual) + rho * penalty(fitted, leaves, gradient)
        return value, 2 * residual + rho * gradient

    # Each pair is in about n triples, so the two terms start in balance.
    fitted, rho = scaled, 0.1 / leaves
    with progress.task("Solving by SUMT", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            if penalty(fitted, leaves, np.zeros(len(fitted))) < _TOLERANCE:
                break
            fitted = minimize(
                objective, fitted, (rho,), "L-BFGS-B", True, options={"maxiter": 200}
            ).x
            rho *= _GROWTH
            advance(1)
    return link(np.where(target > 0, np.maximum(fitted, 0) * unit, 0.0), "average")


@kernel
def penalty(pairs: Floats, leaves: int, gradient: Floats) -> float:
    """Sum, over triples, the squared gap between their two largest distances."""
    total = 0.0
    for a in range(leaves):
        row_a = a * (2 * leaves - a - 1) // 2 - a - 1
        for b in range(a + 1, leaves):
            row_b = b * (2 * leaves - b - 1) // 2 - b - 1
            for c in range(b + 1, leaves):
                smallest, one, other = row_a + b, row_a + c, row_b + c
                if pairs[one] < pairs[smallest]:
                    smallest, one = one, smallest
                if pairs[other] < pairs[smallest]:
                    other = smallest
                gap = pairs[one] - pairs[other]
                total += gap * gap
                gradient[one] += 2 * gap
                gradient[other] -= 2 * gap
    return total
