"""The experiments of the L2FOB paper."""
