"""Runs the load, build and deliver steps, once or continuously."""
