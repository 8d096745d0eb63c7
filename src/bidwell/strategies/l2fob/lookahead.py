"""The look-ahead step of L2FOB (Guo et al., Algorithm 1), over any finite set of actions.

For each action b, with r̂ an estimate of its reward and č of its cost:

    Q_ρ(b) = Q_ρ + η_ρ (E[č] − ρ)⁺                                                       (6)
    Q_γ(b) = Q_γ + η_γ (E[γč − r̂])⁺                                                      (7)
    choose the b that maximises r̂ − Φ′(Q_ρ(b)) η_ρ (E[č] − ρ)⁺ − Φ′(Q_γ(b)) η_γ (E[γč − r̂])⁺   (8)

and the chosen action's queues become the real ones (9, 10). The potential Φ is x², unless the queues
are `exponential` (eˣ) or plain Python passes a Φ′ of its own.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

from bidwell.jit.kernels import Floats, hot_step, step
from bidwell.jit.records import Record


class Queues(Record):
    Q_rho: float
    Q_gamma: float
    eta_rho: float
    eta_gamma: float
    exponential: bool


LARGEST_EXPONENT = 500.0  # Beyond this eˣ would overflow, and every violation would look alike.

Slope: TypeAlias = Callable[[float], float]  # Φ′


@step
def look_ahead(
    queues: Queues, reward: Floats, over_budget: Floats, under_floor: Floats, slope: Slope | None = None
) -> int:
    """The first action that maximises (8), given each one's r̂, E[č] − ρ and E[γč − r̂]."""
    Q_rho, Q_gamma, eta_rho, eta_gamma = queues.Q_rho, queues.Q_gamma, queues.eta_rho, queues.eta_gamma
    best, best_score, exponential = 0, -math.inf, queues.exponential
    for b in range(len(reward)):
        score = (
            reward[b]
            - _penalty(Q_rho, eta_rho, over_budget[b], exponential, slope)
            - _penalty(Q_gamma, eta_gamma, under_floor[b], exponential, slope)
        )
        if score > best_score:
            best, best_score = b, score
    return best


@hot_step
def _penalty(Q: float, eta: float, violation: float, exponential: bool, slope: Slope | None) -> float:
    growth = eta * max(violation, 0.0)
    if slope is not None:
        return slope(Q + growth) * growth
    if exponential:
        return math.exp(min(Q + growth, LARGEST_EXPONENT)) * growth
    return 2 * (Q + growth) * growth


@hot_step
def update_queues(queues: Queues, over_budget: float, under_floor: float) -> None:
    """Equations 9 and 10, for the chosen action."""
    queues.Q_rho += queues.eta_rho * max(over_budget, 0.0)
    queues.Q_gamma += queues.eta_gamma * max(under_floor, 0.0)
