"""Connectors list and open inputs: files, database tables, APIs, generators and messages."""
