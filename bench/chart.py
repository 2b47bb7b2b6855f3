#!/usr/bin/env python3
"""Draws the JSON of fydb-bench as one SVG chart.

Each row whose target is a speed against a peer gets a bar, wins and losses
alike: FyDB's speed as a multiple of the fastest peer's in that row.
"""
import argparse
import json
import math
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, Iterator

NAMES = {"fydb": "FyDB", "rocksdb": "RocksDB", "lmdb": "LMDB",
         "sqlite": "SQLite", "duckdb": "DuckDB"}
WIDTH, MARGIN, LINE = 880, 16, 22
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 270, 590, 84
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 17px } .title, .group, .ratio { font-weight: 600 }
.note { font-size: 12px; fill: #59636e }
.grid { stroke: #e1e4e8 } .par { stroke: #59636e }
.faster { fill: #0969da } .slower { fill: #bc4c00 }
"""


@dataclass
class Bar:
    title: str
    ratio: float
    detail: str


def show(value: float, unit: str) -> str:
    if unit == "seconds":
        return f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}/s"
    return f"{value:.3g}/s"


def bars_of(group: dict[str, Any]) -> Iterator[Bar]:
    for row in group["rows"]:
        unit = row["unit"]
        values = {engine: cell["value"]
                  for engine, cell in row["engines"].items()
                  if cell.get("value")}
        ours = values.pop("fydb", None)
        if (ours is None or not values
                or unit not in ("per second", "seconds")
                or not any("factor" in target for target in row["targets"])):
            continue
        ratio, peer = min(
            (ours / theirs if unit == "per second" else theirs / ours, engine)
            for engine, theirs in values.items())
        yield Bar(row["title"], ratio,
                  f"{show(ours, unit)}; {NAMES.get(peer, peer)} "
                  f"{show(values[peer], unit)}")


def text(x: float, y: float, content: str, style: str = "",
         anchor: str = "start") -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" class="{style}" '
            f'text-anchor="{anchor}">{escape(content)}</text>')


class Axis:
    """Logarithmic, so that half as fast is as long as twice as fast."""

    def __init__(self, ratios: list[float]) -> None:
        self.low = min(0, math.floor(math.log2(min(ratios))))
        self.high = max(1, math.ceil(math.log2(max(ratios))))

    def x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)

    def draw(self, bottom: int) -> Iterator[str]:
        step = math.ceil((self.high - self.low) / 9)
        for power in range(self.low, self.high + 1):
            if power % step != 0:
                continue
            x = self.x(2.0 ** power)
            label = f"{2 ** power}×" if power >= 0 else f"1/{2 ** -power}"
            yield text(x, PLOT_TOP - 8, label, "note", "middle")
            yield (f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{PLOT_TOP}" '
                   f'y2="{bottom}" class="{"grid" if power else "par"}"/>')


def draw_bar(bar: Bar, axis: Axis, y: int) -> Iterator[str]:
    left, right = sorted((axis.x(1), axis.x(bar.ratio)))
    yield text(PLOT_LEFT - 12, y, bar.title, anchor="end")
    yield (f'<rect x="{left:.1f}" y="{y - 11}" width="{right - left:.1f}" '
           f'height="14" class="{"faster" if bar.ratio >= 1 else "slower"}"/>')
    digits = (bar.ratio < 10) + (bar.ratio < 2)
    yield text(PLOT_RIGHT + 52, y, f"{bar.ratio:.{digits}f}×", "ratio", "end")
    yield text(PLOT_RIGHT + 64, y, bar.detail, "note")


def draw(results: dict[str, Any]) -> str:
    sections = [(group, bars) for group in results["groups"]
                if (bars := list(bars_of(group)))]
    if not sections:
        raise ValueError("no row has figures for both FyDB and a peer")
    axis = Axis([bar.ratio for _, bars in sections for bar in bars])
    body: list[str] = []
    y = PLOT_TOP
    for group, bars in sections:
        y += LINE
        body.append(text(MARGIN, y, group["title"], "group"))
        for bar in bars:
            y += LINE
            body.extend(draw_bar(bar, axis, y))
        y += LINE // 2

    versions = {f"{NAMES.get(engine, engine)} {version}": None
                for group, _ in sections
                for engine, version in group["versions"].items()}
    title = "FyDB's speed as a multiple of the fastest peer's"
    setting = (f"{', '.join(versions)}. {results['processor']}, "
               f"{results['cores']} cores. Logarithmic scale.")
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" '
        f'width="{WIDTH}" viewBox="0 0 {WIDTH} {y + MARGIN}">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        text(MARGIN, 28, title, "title"), text(MARGIN, 48, setting, "note"),
        *axis.draw(y), *body, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="from fydb-bench --json")
    parser.add_argument("svg", type=Path, help="the chart to write")
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.json.read_text(encoding="utf-8"))
        arguments.svg.write_text(draw(results), encoding="utf-8")
    except OSError as error:
        sys.exit(f"chart.py: {error}")
    except ValueError as error:
        sys.exit(f"chart.py: {arguments.json}: {error}")
    except (KeyError, TypeError):
        sys.exit(f"chart.py: {arguments.json} is not from fydb-bench --json")


if __name__ == "__main__":
    main()
