"""Queries a model for its cards, charts and tables: a bounded amount of data, whatever its size."""
