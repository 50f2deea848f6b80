"""The inference results as a bar chart."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.cases import CASES, RUNTIMES
from benchmarks.results import Row, fastest_peer, in_case_order, times

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = dict(
    zip(RUNTIMES, ["#d55e00", "#999999", "#56b4e9", "#0072b2", "#009e73", "#cc79a7"], strict=True)
)


def draw(rows: dict[str, Row], path: Path) -> None:
    """Draws the rows in which a peer has a time."""
    peers = {name: peer for name, row in in_case_order(rows).items() if (peer := fastest_peer(row))}
    if not peers:
        path.unlink(missing_ok=True)
        return
    shown = [name for name in RUNTIMES if any(name in times(rows[case]) for case in peers)]
    thickness = 0.85 / len(shown)

    figure = Figure(figsize=(8, 1.5 + 0.14 * (len(shown) + 1) * len(peers)), layout="constrained")
    axes = figure.subplots()
    for group, (case, peer) in enumerate(peers.items()):
        seconds = times(rows[case])
        for name, time in seconds.items():
            place = group + (shown.index(name) - (len(shown) - 1) / 2) * thickness
            bar = axes.barh(place, seconds[peer] / time, thickness, color=COLOURS[name])
            axes.bar_label(bar, [f"{time * 1e3:.1f} ms"], padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(peers)), [CASES[case].title for case in peers])
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_xlabel("Speed relative to the fastest peer (longer is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    legend = [Patch(color=COLOURS[name], label=RUNTIMES[name]) for name in shown]
    figure.legend(handles=legend, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
