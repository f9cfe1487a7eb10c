"""Loads inputs into the raw tables and records each load in the ledger."""
