"""L2FOB (Guo et al.): its look-ahead step, Algorithm 1, and that algorithm's three applications."""
