"""The best that hindsight allows, which a strategy's reward is measured against."""
