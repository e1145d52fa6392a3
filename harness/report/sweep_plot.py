"""Error against input. matplotlib loads only here."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.diagnose.sweep.inputs import CELL, GRID
from harness.errors import UsageError, one_line
from harness.files import check_writable, write_whole
from harness.model import Array
from harness.report.stored.schema import Sweep, SweepBin
from harness.report.sweep_text import extent, title

_FORMATS = ("png", "svg", "pdf")
_INSIDE, _OUTSIDE, _LOST = "#2b6cb0", "#d62728", "#bbbbbb"
_HIGHEST = 1e8  # a larger error has no correct digit, and is drawn at the top


def check(path: Path) -> None:
    check_writable(path, "the plot")
    if _format(path) not in _FORMATS:
        raise UsageError(f"cannot draw a {path.suffix} file; end its name with .png, .svg or .pdf")
    try:
        import matplotlib.figure  # noqa: F401
    except ImportError as error:
        raise UsageError(
            f"--plot needs matplotlib: pip install 'tflite-delegate-harness[plot]' ({one_line(error)})"
        ) from None


def draw(document: Sweep, path: Path) -> None:
    from matplotlib.figure import Figure

    bins = [each for each in document["bins"] if each["low"] != ["nan"]]
    pairs = any(len(each["low"]) == 2 for each in bins)
    figure = Figure(figsize=(8 if pairs else 11, 6.8), dpi=110, layout="constrained")
    counts = f"{extent(document)}: {document['outside_bound']:,} outside the bound"
    counts += "".join(
        f", {each['outside_bound']:,} of them NaN" for each in document["ranges"] if "nan" in each["low"]
    )
    counts += f"; {document['not_judged']:,} not judged" if document["not_judged"] else ""
    counts += "; the results are biased" if document["bias"] else ""
    figure.suptitle(f"{title(document)}\n{counts}", parse_math=False, fontsize=11)
    if bins:
        (_map if pairs else _curves)(figure, document, bins)
    content = io.BytesIO()
    figure.savefig(content, format=_format(path))
    write_whole(path, content.getvalue())


def _format(path: Path) -> str:
    return path.suffix[1:].lower() or "png"


def _column(rows: Sequence[Any], key: str) -> Array:
    return np.array([row[key] for row in rows], object).astype(np.float64)


def _rank(width: int, values: Array) -> Array:
    """A float's place among all of `width` bits: a scale on which each binade is as wide as any other."""
    with np.errstate(over="ignore"):
        bits = np.asarray(values, f"float{width}").view(f"int{width}").astype(np.float64)
    return np.where(bits < 0, -(bits + 2.0 ** (width - 1)), bits)


def _curves(figure: Any, document: Sweep, bins: Sequence[SweepBin]) -> None:
    low, high, wrong = (
        _column(bins, "low")[:, 0],
        _column(bins, "high")[:, 0],
        _column(bins, "outside_bound") > 0,
    )
    floats = document["type"].startswith("float")
    by_binade = floats and not (np.isfinite([low[0], high[-1]]).all() and _is_narrow(low[0], high[-1]))
    width = 16 if document["type"] == "float16" or document["profile"] == "fp16" else 32
    place: Any = partial(_rank, width) if by_binade else np.asarray
    x = (place(low) + place(high)) / 2
    panels = figure.subplots(2, 1, sharex=True)
    labels = f"worst error, in {document['unit']}", "largest share of the bound"
    for axes, key, label in zip(panels, ("error", "bound_used"), labels, strict=True):
        y = _column(bins, key)
        top = max(1.0, y[y < _HIGHEST].max(initial=0))
        if top > 8:
            axes.set_yscale("symlog", linthresh=1)
        top *= 2 if top > 8 else 1.12
        off = y >= _HIGHEST
        axes.vlines(x[~wrong], 0, y[~wrong].clip(0, top), color=_INSIDE, alpha=0.25, linewidth=0.6)
        axes.plot(
            x[~wrong], y[~wrong].clip(0, top), ".", color=_INSIDE, markersize=3, label="inside the bound"
        )
        for chosen, marker, words in (
            (wrong & ~off, ".", "outside"),
            (wrong & off, "^", "outside, off the scale"),
        ):
            if chosen.any():
                axes.plot(
                    x[chosen], y[chosen].clip(0, top), marker, color=_OUTSIDE, label=words, clip_on=False
                )
        for failure in (
            each for each in document["failures"] if each["not_judged"] and each["first"] != ["nan"]
        ):
            ends = place(np.fmin(np.array(failure["first"] + failure["last"], object).astype(float), np.inf))
            axes.axvspan(*ends, color=_LOST, zorder=0, label=None if axes.patches else "not judged")
        axes.set(ylabel=label, ylim=(0, top))
        axes.grid(alpha=0.3)
    panels[1].axhline(1, color=_OUTSIDE, linewidth=0.8, linestyle="--")
    panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=9)
    panels[1].set_xlabel("input" if floats else "input, as stored")
    if by_binade:
        ticks = _ticks(place, low[0], high[-1])
        panels[1].set_xticks(place(ticks), [f"{tick:g}" for tick in ticks], fontsize=9)


def _is_narrow(low: float, high: float) -> bool:
    return low == high or (low * high > 0 and 1 / 16 < high / low < 16)


def _ticks(place: Any, low: float, high: float) -> Array:
    """0 and evenly spaced powers of ten, as many as there is room for."""
    room = float(place(high) - place(low)) / 20
    step = next((step for step in (1, 2, 5) if place(10.0 ** (step - 3)) - place(1e-3) > room), 10)
    ticks = [0.0] if low <= 0 <= high else []
    for tick in (sign * 10.0**exponent for exponent in range(-40, 39, step) for sign in (1, -1)):
        if place(low) < place(tick) < place(high) and all(abs(place(tick) - place(t)) > room for t in ticks):
            ticks.append(tick)
    return np.array(ticks)


def _map(figure: Any, document: Sweep, bins: Sequence[SweepBin]) -> None:
    lowest = -128 if document["type"] in ("int8", "qint8") else 0
    corners, errors = _column(bins, "low"), _column(bins, "error")
    grid, (a, b) = np.full((GRID, GRID), np.nan), ((corners - lowest) // CELL).astype(int).T
    grid[b, a] = errors.clip(0, 255)
    axes, ends = figure.subplots(), (lowest - 0.5, lowest + 255.5)
    top = max(1.0, np.nanmax(grid))
    image = axes.imshow(grid, origin="lower", extent=ends * 2, cmap="Blues", vmin=0, vmax=top)
    figure.colorbar(image, label=f"worst error of {CELL} x {CELL} pairs, in {document['unit']}")
    if (wrong := _column(bins, "outside_bound") > 0).any():
        axes.plot(
            *(corners[wrong] + (CELL - 1) / 2).T, "x", color=_OUTSIDE, markersize=4, label="outside the bound"
        )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes.set(xlabel="a, as stored", ylabel="b, as stored", facecolor=_LOST)
