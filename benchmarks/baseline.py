"""The speed baseline: a dual pacer as a tight plain-Python loop over lists."""

from math import exp, sqrt


def python_pacer(values, prices, budget, min_roi):
    rho, step = budget / len(values), 0.3 / sqrt(len(values))
    budget_step, roi_step = step / rho, step / (rho * min_roi)
    lam, mu, left, reward = 1.0, 1.0, budget, 0.0
    for value, price in zip(values, prices, strict=True):
        bid = value * (1 + lam) / (mu + lam * min_roi)
        paid = 0.0
        if price <= bid and price <= left:
            paid = price
            left -= price
            reward += value
            lam *= exp(-roi_step * (value - min_roi * price))
        mu *= exp(-budget_step * (rho - paid))
    return reward
