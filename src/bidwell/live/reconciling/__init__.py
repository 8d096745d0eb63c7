"""Totals from the event record, and how an invoice differs from them."""
