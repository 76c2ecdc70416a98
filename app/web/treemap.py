"""The geometry of the treemap of topics. sidebar.html draws it as SVG."""

from typing import NamedTuple

import squarify

WIDTH = 280
HEIGHT = 210
CHARACTER_WIDTH = 6.2
LINE_HEIGHT = 14
HORIZONTAL_PADDING = 10  # both sides together
VERTICAL_PADDING = 6
MIN_LINE_LENGTH = 4  # in characters; a narrower tile has no label
FIRST_CJK_CHARACTER = "\u2e80"  # Chinese, Japanese and Korean characters are twice as wide


class Tile(NamedTuple):
    """One topic's rectangle."""

    x: int
    y: int
    width: int
    height: int
    label_lines: list[str]


def build_tiles(topics: list[tuple[str, int]]) -> list[Tile]:
    """Return a tile for each `(label, size)` in `topics`, which must be sorted by descending size."""
    area_per_hit = WIDTH * HEIGHT / sum(size for _, size in topics)
    rectangles = squarify.squarify([size * area_per_hit for _, size in topics], 0, 0, WIDTH, HEIGHT)
    tiles = []
    for (label, _), rectangle in zip(topics, rectangles, strict=True):
        # Rounding the edges, and not the sizes, leaves no gaps between tiles.
        x = round(rectangle["x"])
        y = round(rectangle["y"])
        width = round(rectangle["x"] + rectangle["dx"]) - x
        height = round(rectangle["y"] + rectangle["dy"]) - y
        tiles.append(Tile(x, y, width, height, _wrap_label(label, width, height)))
    return tiles


def _wrap_label(label: str, width: int, height: int) -> list[str]:
    """Return the lines of `label` that fit in `width` by `height`. SVG neither wraps nor clips text."""
    character_width = 2 * CHARACTER_WIDTH if label >= FIRST_CJK_CHARACTER else CHARACTER_WIDTH
    max_line_length = int((width - HORIZONTAL_PADDING) / character_width)
    if max_line_length < MIN_LINE_LENGTH:
        return []
    lines: list[str] = []
    for word in label.split():
        if lines and len(lines[-1]) + len(word) < max_line_length:
            lines[-1] += f" {word}"
        elif len(word) <= max_line_length:
            lines.append(word)
        else:
            lines.append(word[: max_line_length - 1] + "…")
    return lines[: (height - VERTICAL_PADDING) // LINE_HEIGHT]
