"""Draws the speed results as an SVG file."""

import statistics
from collections.abc import Mapping
from pathlib import Path

from .speed import Rates, ratios
from .workloads import TUNED, WORKLOADS


def draw(results: Mapping[str, Rates], path: Path) -> None:
    from matplotlib.figure import Figure

    found = {WORKLOADS[name].title: ratios(results[name], TUNED) for name in reversed(WORKLOADS) if name in results}
    medians = [statistics.median(each) for each in found.values()]
    spans = [[abs(edge(each) - statistics.median(each)) for each in found.values()] for edge in (min, max)]
    figure = Figure(figsize=(8, 1 + 0.35 * len(found)), layout="constrained")
    axes = figure.subplots()
    colours = ["#4c9a6a" if median >= 1 else "#c8553d" for median in medians]
    bars = axes.barh(list(found), medians, xerr=spans, color=colours, capsize=3)
    axes.bar_label(bars, fmt="%.2f", padding=4)
    axes.axvline(1, color="black", linewidth=1, linestyle="--")
    axes.set_xlabel("zkafka's speed ÷ the tuned built-in's: median and range")
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
