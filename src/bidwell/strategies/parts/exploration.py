"""While first prices are hidden, a few bids stray from the best one, to learn the win curve around it."""

from bidwell.jit.kernels import hot_step

FIRST_SHARE = 0.3


@hot_step
def straying_share(wins: int) -> float:
    return float(FIRST_SHARE / (wins + 1) ** (1 / 3))


@hot_step
def stray(draw: float, share: float, down: int, up: int) -> int:
    """How many places a bid moves on the grid: from −`down` to `up` for that `share` of draws, else 0."""
    return int(draw / share * (down + up + 1)) - down if draw < share else 0
