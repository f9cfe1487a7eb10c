"""The loader: applies a write mode to typed rows and commits them with their ledger rows."""
