"""The ledger, its migrations and its lease; undo, copy, erase and prune."""
