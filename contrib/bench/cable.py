"""Draws a job's throughput through a cable pull, from the lines of contrib/lib/bench_cable.sh."""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .plots import SETTINGS, STYLES
from .stacks import TITLES

BIN = 0.1  # seconds
LEAD = 1.0  # shown before the pull


@dataclass
class Timeline:
    events: dict[str, float] = field(default_factory=dict)
    arrivals: list[tuple[float, int]] = field(default_factory=list)

    def since_pull(self, event: str) -> float:
        return self.events[event] - self.events["pulled"]

    def rates(self) -> tuple[list[float], list[float]]:
        """The middle of each bin, and its MB/s."""
        moved: Counter[int] = Counter()
        for time, size in self.arrivals:
            moved[int((time - self.events["pulled"]) // BIN)] += size
        bins = range(-round(LEAD / BIN), int(self.since_pull("ended") / BIN))
        return [(i + 0.5) * BIN for i in bins], [moved[i] / BIN / 1e6 for i in bins]

    def longest_gap(self) -> float:
        start = self.events["pulled"] - LEAD
        times = [time for time, _ in self.arrivals if start <= time < self.events["ended"]]
        return max(b - a for a, b in zip(times, [*times[1:], self.events["ended"]], strict=True))


def read_timelines() -> dict[str, Timeline]:
    timelines: dict[str, Timeline] = defaultdict(Timeline)
    for stack, event, milliseconds, *size in map(str.split, sys.stdin):
        if event == "arrived":
            timelines[stack].arrivals.append((float(milliseconds) / 1e3, int(size[0])))
        else:
            timelines[stack].events[event] = float(milliseconds) / 1e3
    return timelines


def draw(timelines: dict[str, Timeline], path: Path) -> None:
    figure = Figure(figsize=(8, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(
        0, timelines["ucxft"].since_pull("plugged"), color="#eeeeee", label="one cable is out"
    )
    for stack, timeline in timelines.items():
        axes.plot(*timeline.rates(), label=TITLES[stack], **STYLES[stack])
    axes.set_title("An MPI stream over two TCP rails of 1 Gb/s, in MB/s", loc="left")
    axes.set_xlabel("seconds")
    axes.margins(x=0)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    measured = read_timelines()
    for name, line in measured.items():
        print(f"{TITLES[name]}: at most {line.longest_gap() * 1e3:.0f} ms between two messages")
    with matplotlib.rc_context(SETTINGS):
        draw(measured, Path(sys.argv[1]))
