"""Readers for tables and auction logs."""
