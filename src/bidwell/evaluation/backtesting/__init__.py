"""`backtest`: a log replayed under each strategy, campaign by campaign."""
