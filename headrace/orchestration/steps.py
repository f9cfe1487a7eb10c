"""The steps of a run, in a module of their own so that `--help` imports nothing else."""

from enum import StrEnum


class Step(StrEnum):
    LOAD = "load"
    BUILD = "build"
    DELIVER = "deliver"
