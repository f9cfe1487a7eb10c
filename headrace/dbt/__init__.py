"""Runs dbt in this process, and summarises its manifest as a typed graph."""
