"""The chart of the headline ratios, as SVG."""

from html import escape

from harness.headline import Headline
from harness.table import times

AHEAD, BEHIND, GREY = "#1f6fb2", "#c8451f", "#5f6368"
WIDTH = 760
BARS_LEFT, LONGEST_BAR, BARS_TOP, ROW_HEIGHT = 270, 420, 66, 40


def chart(headlines: list[Headline]) -> str:
    """One bar per job, longest first, and a line where the peer's speed lies."""
    rows = sorted(headlines, key=lambda headline: -headline.ratio)
    pixels_per_unit = LONGEST_BAR / max([1, *(headline.ratio for headline in rows)])
    bottom = BARS_TOP + ROW_HEIGHT * len(rows)
    peer_x = BARS_LEFT + pixels_per_unit
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 8}" '
        'font-family="sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="16" y="28" font-size="16" font-weight="bold">'
        "Recordmill's speed as a multiple of the fastest peer's, per CPU-second</text>",
        f'<text x="{peer_x:.1f}" y="{BARS_TOP - 12}" text-anchor="middle" font-size="12" '
        f'fill="{GREY}">the peer: 1x</text>',
    ]
    for row, headline in enumerate(rows):
        top = BARS_TOP + row * ROW_HEIGHT
        length = headline.ratio * pixels_per_unit
        label = f'x="{BARS_LEFT - 10}" text-anchor="end"'
        peer = escape(headline.peer.replace("`", ""))
        parts += [
            f'<text {label} y="{top + 13}">{escape(headline.label)}</text>',
            f'<text {label} y="{top + 28}" font-size="12" fill="{GREY}">against {peer}</text>',
            f'<rect x="{BARS_LEFT}" y="{top + 3}" width="{length:.1f}" height="24" '
            f'fill="{BEHIND if headline.behind else AHEAD}"/>',
            f'<text x="{max(peer_x, BARS_LEFT + length) + 8:.1f}" y="{top + 20}" '
            f'font-weight="bold">{times(headline.ratio)}</text>',
        ]
    parts.append(
        f'<path d="M{peer_x:.1f} {BARS_TOP - 6}V{bottom - 4}" stroke="black" '
        'stroke-dasharray="4 3"/>'
    )
    return "\n".join([*parts, "</svg>\n"])
