"""Parses cells into typed, validated rows."""
