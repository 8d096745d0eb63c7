"""A worker's money: leases, holds, and the signed notices that settle them."""
