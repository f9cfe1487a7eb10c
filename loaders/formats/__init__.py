"""Format readers split an input into batches of cells."""
