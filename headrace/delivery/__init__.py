"""Delivers tested models as files and email."""
