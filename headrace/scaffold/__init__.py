"""Writes and upgrades project files: init, upgrade, add and profile."""
