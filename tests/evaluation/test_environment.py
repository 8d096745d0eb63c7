from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bidwell import InputError, compare
from bidwell.evaluation.comparing.market import D1, Auctions
from bidwell.evaluation.environment import AuctionEnv
from bidwell.markets.simulated import display_market, paper_market

MARKETS = [
    Auctions("simulator", partial(paper_market, 400), **D1 | {"budget": 3.0}),
    Auctions("log", display_market(400), budget=0.1, min_roi=3.0, feedback="full"),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("market", ["paper", *MARKETS])
def test_gymnasiums_own_checker(market):
    check_env(gymnasium.make("bidwell/Auctions-v0", market=market).unwrapped)


@pytest.mark.parametrize("market", MARKETS)
def test_an_episode_earns_what_the_same_bids_do_in_a_replay(market):
    env, rewards, told, over = AuctionEnv(market), [], [], False
    observation, _ = env.reset(seed=5)
    while not over:
        observation, reward, over, _, info = env.step([0.5 * observation[0] / env.top_bid])
        rewards.append(reward)
        told.append("price" in info)
    (run,) = compare({"half": "linear:multiplier=0.5"}, market, [5]).runs("half")
    assert run.metrics["bids_cut"] > 0
    assert sum(rewards) == pytest.approx(run.reward)
    assert told == [run.feedback == "full"] * 400
    with pytest.raises(InputError, match="episode is over"):
        env.step([0.0])


def test_an_action_must_be_a_number():
    with pytest.raises(InputError, match="the action"):
        AuctionEnv().step([np.nan])
