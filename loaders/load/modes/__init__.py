"""The write modes: which earlier loads a new one repeats, supersedes or conflicts with."""
