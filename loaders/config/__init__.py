"""Typed source declarations, reader options, targets and environment settings."""
