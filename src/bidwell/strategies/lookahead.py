"""The look-ahead step of L2FOB (Guo et al., Algorithm 1), over any finite set of actions.

For each action b, with r̂ an estimate of its reward and č of its cost:

    Q_ρ(b) = Q_ρ + η_ρ (E[č] − ρ)⁺                                                       (6)
    Q_γ(b) = Q_γ + η_γ (E[γč − r̂])⁺                                                      (7)
    choose the b that maximises r̂ − Φ′(Q_ρ(b)) η_ρ (E[č] − ρ)⁺ − Φ′(Q_γ(b)) η_γ (E[γč − r̂])⁺   (8)

and the chosen action's queues become the real ones (9, 10). The potential is Φ(x) = x².
"""

from bidwell.problem.kernels import Floats, Record, fields, hot_step, step

QUEUES = fields(Q_rho=float, Q_gamma=float, eta_rho=float, eta_gamma=float)


@step
def look_ahead(queues: Record, reward: Floats, over_budget: Floats, under_floor: Floats) -> int:
    """The first action that maximises (8), given each one's r̂, E[č] − ρ and E[γč − r̂]."""
    best, best_score = 0, -float("inf")
    for b in range(len(reward)):
        score = (
            reward[b]
            - _penalty(queues.Q_rho, queues.eta_rho, over_budget[b])
            - _penalty(queues.Q_gamma, queues.eta_gamma, under_floor[b])
        )
        if score > best_score:
            best, best_score = b, score
    return best


@hot_step
def _penalty(Q: float, eta: float, violation: float) -> float:
    growth = eta * max(violation, 0.0)
    return 2 * (Q + growth) * growth


@hot_step
def update_queues(queues: Record, over_budget: float, under_floor: float) -> None:
    """Equations 9 and 10, for the chosen action."""
    queues.Q_rho += queues.eta_rho * max(over_budget, 0.0)
    queues.Q_gamma += queues.eta_gamma * max(under_floor, 0.0)
