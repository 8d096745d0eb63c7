"""From daily spend and revenue to plausible curves for each campaign."""
