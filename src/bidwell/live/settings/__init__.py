"""The settings file, read and checked whole before any of it applies."""

from bidwell.live.settings.campaigns import CampaignSettings, Creative
from bidwell.live.settings.exchanges import Exchange
from bidwell.live.settings.file import Settings, is_loopback, read_settings
from bidwell.live.settings.orders import Order, SharedSettings

__all__ = [
    "CampaignSettings",
    "Creative",
    "Exchange",
    "Order",
    "Settings",
    "SharedSettings",
    "is_loopback",
    "read_settings",
]
