"""The shared part of the ledger, in SQLite or PostgreSQL."""
