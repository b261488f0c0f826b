"""The headline figures as an SVG of bar charts."""

import math
from collections.abc import Iterator
from html import escape
from statistics import median

from harness.peers import PEERS, WINDLASS, Peer
from harness.report.rows import CHARTED, Row
from harness.report.text import number
from harness.results import Key, Results

COLUMNS = 2
MARGIN = 20
PANEL_WIDTH = 440
PANEL_HEIGHT = 200
HEADING_HEIGHT = 42
LABEL_WIDTH = 110
LONGEST_BAR = 240
BAR_HEIGHT = 16
BAR_PITCH = 23

INK = "#1f2933"
FAINT_INK = "#616e7c"
WINDLASS_BAR = "#1f7ae0"
OTHER_BAR = "#b8c2cc"

Bars = list[tuple[Peer, list[float]]]


def chart(results: Results) -> str:
    panels = [(row, bars) for row in CHARTED if (bars := _bars(results, row))]
    width = COLUMNS * PANEL_WIDTH + MARGIN
    height = math.ceil(len(panels) / COLUMNS) * PANEL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{INK}">',
        "<title>Windlass and other job queues on Redis, side by side</title>",
        # Without a background, the text would vanish on a dark page.
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for position, (row, bars) in enumerate(panels):
        down, across = divmod(position, COLUMNS)
        corner = f"{MARGIN + across * PANEL_WIDTH} {MARGIN + down * PANEL_HEIGHT}"
        lines += [f'<g transform="translate({corner})">', *_panel(row, bars), "</g>"]
    legend = "Bars are medians. Lines run from the lowest round to the highest."
    lines += [f'<text x="{MARGIN}" y="{height - MARGIN}" fill="{FAINT_INK}">{legend}</text>', "</svg>\n"]
    return "\n".join(lines)


def _bars(results: Results, row: Row) -> Bars:
    return [
        (peer, samples)
        for peer in PEERS
        if (samples := results.samples(Key(row.workload, row.figure, peer.name)))
    ]


def _panel(row: Row, bars: Bars) -> Iterator[str]:
    better = "Higher" if row.figure.endswith("_rate") else "Lower"
    yield f'<text y="12" font-size="14" font-weight="bold">{escape(row.title)}</text>'
    yield f'<text y="30" font-size="12" fill="{FAINT_INK}">{better} is better</text>'
    scale = LONGEST_BAR / max(max(samples) for _, samples in bars)
    for position, (peer, samples) in enumerate(bars):
        top = HEADING_HEIGHT + position * BAR_PITCH
        middle, baseline = top + BAR_HEIGHT // 2, top + BAR_HEIGHT - 3
        low, high = LABEL_WIDTH + min(samples) * scale, LABEL_WIDTH + max(samples) * scale
        size = f'width="{median(samples) * scale:.1f}" height="{BAR_HEIGHT}"'
        colour = WINDLASS_BAR if peer is WINDLASS else OTHER_BAR
        yield f'<text y="{baseline}">{escape(peer.title)}</text>'
        yield f'<rect x="{LABEL_WIDTH}" y="{top}" {size} fill="{colour}"/>'
        yield f'<path d="M{low:.1f} {middle}H{high:.1f}" stroke="{INK}"/>'
        yield f'<text x="{high + 6:.1f}" y="{baseline}">{number(median(samples))}</text>'
