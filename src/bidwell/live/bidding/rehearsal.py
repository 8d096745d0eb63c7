"""Compiling what campaigns need before they run, since compiling in an auction would miss it."""

from bidwell.live.bidding.frequency import rehearse_caps
from bidwell.live.bidding.learner import rehearse
from bidwell.live.settings import CampaignSettings, Settings


def rehearse_all(settings: Settings) -> None:
    if not settings.campaigns:  # They will come by the API, and should then start at once.
        rehearse("frontier", None)
    for campaign in settings.campaigns:
        rehearse_campaign(campaign, settings)


def rehearse_campaign(campaign: CampaignSettings, settings: Settings) -> None:
    if campaign.frequency_cap:
        rehearse_caps()
    shared = settings.shared_by(campaign)
    for strategy in campaign.strategies:
        rehearse(strategy, shared.strategy if shared else None)
