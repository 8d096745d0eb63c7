"""The settings file, read and checked whole before any of it applies."""

from bidwell.live.settings.campaigns import CampaignSettings, Creative
from bidwell.live.settings.exchanges import Exchange
from bidwell.live.settings.file import Settings, is_loopback, read_settings

__all__ = ["CampaignSettings", "Creative", "Exchange", "Settings", "is_loopback", "read_settings"]
