"""The benchmark's two kinds of result, their targets, and the table of each."""

from collections.abc import Sequence
from typing import NamedTuple

from bench.measure import Timing

# The limits on the time at ten times the size: for work on all of an input, and for a small job.
LINEAR, CONSTANT = 10, 1.3


def _format_timing(timing: Timing) -> list[str]:
    return [f"{timing.seconds:.2f} s", f"{timing.peak_bytes >> 20:,} MiB"]


def _format_target(target: str, is_met: bool, timing: Timing, max_gib: float | None) -> list[str]:
    if max_gib:
        target += f", under {max_gib:g} GiB"
        is_met = is_met and timing.peak_bytes < max_gib * 2**30
    return [target, "yes" if is_met else "**no**"]


class Comparison(NamedTuple):
    """The same work by another tool. The ratio is its time over ours."""

    description: str
    timing: Timing
    baseline: Timing
    min_ratio: float
    baseline_name: str
    max_gib: float | None = None

    HEADER = (
        "| Work | Time | Peak | Compared with | Its time | Ratio | Target | Met |\n"
        "|---|--:|--:|---|--:|--:|---|---|"
    )

    def format_cells(self) -> list[str]:
        ratio = self.baseline.seconds / self.timing.seconds
        target = f"at least {self.min_ratio:g}"
        return [
            self.description,
            *_format_timing(self.timing),
            self.baseline_name,
            f"{self.baseline.seconds:.2f} s",
            f"{ratio:.2f}",
            *_format_target(target, ratio >= self.min_ratio, self.timing, self.max_gib),
        ]


class Scaling(NamedTuple):
    """The same work at two sizes. `small_size` describes the smaller."""

    description: str
    small_size: str
    small: Timing
    large: Timing
    max_growth: float = LINEAR
    max_gib: float | None = None

    HEADER = (
        "| Work | Small input | Time | Time at ten times the input | Peak | Target | Met |\n"
        "|---|---|--:|--:|--:|---|---|"
    )

    def format_cells(self) -> list[str]:
        target = f"at most {self.max_growth:g}x the time"
        is_met = self.large.seconds <= self.max_growth * self.small.seconds
        return [
            self.description,
            self.small_size,
            f"{self.small.seconds:.2f} s",
            *_format_timing(self.large),
            *_format_target(target, is_met, self.large, self.max_gib),
        ]


type Result = Comparison | Scaling


def format_row(result: Result) -> str:
    return f"| {' | '.join(result.format_cells())} |"


def format_tables(results: Sequence[Result]) -> str:
    return "\n\n".join(
        "\n".join([kind.HEADER, *rows])
        for kind in (Comparison, Scaling)
        if (rows := [format_row(result) for result in results if isinstance(result, kind)])
    )


def pair_timings(
    small_size: str, small: dict[str, Timing], large: dict[str, Timing], max_growth: float = LINEAR
) -> list[Scaling]:
    """`small` and `large` map each description to its timing at that size."""
    return [Scaling(name, small_size, small[name], large[name], max_growth) for name in small]
