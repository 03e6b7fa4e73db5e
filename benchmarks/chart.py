"""Draws a run's ratios: `python -m benchmarks.chart results.json docs/performance.svg`."""

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks import arrays, eager, graphs, remote


def draw(results: dict[str, dict[str, float]], path: str) -> None:
    bars = {}
    for row in (*eager.ROWS, *arrays.ROWS, *graphs.ROWS, *remote.ROWS):
        times = results.get(row.name, {})
        for peer, wanted, ours in row.targets:
            if peer in times and ours in times:
                how = ours.removeprefix("actorflow").strip()
                bars[f"{row.name}{f' ({how})' if how else ''} against {peer}"] = (
                    times[peer] / times[ours],
                    wanted,
                )
    ratios, targets = zip(*bars.values(), strict=True)
    figure = Figure(figsize=(9, 0.27 * len(bars) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#3b7ea1" if ratio >= wanted else "#d98c3f" for ratio, wanted in bars.values()]
    drawn = axes.barh(list(bars), ratios, color=colours)
    axes.bar_label(
        drawn, [f"{ratio:,.{0 if ratio > 20 else 2}f}x" for ratio in ratios], padding=14, fontsize=8
    )
    axes.scatter(targets, list(bars), marker="|", s=160, color="black", label="target", zorder=3)
    axes.set(xscale="log", xlim=(0.4, 4 * max(ratios)), xlabel="times as fast as the peer")
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "actorflow"}):
        figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2])
