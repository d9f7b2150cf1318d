"""Printing results."""

from collections.abc import Sequence
from statistics import median


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def figure(name: str, value: str, target: str = "", holds: bool | None = None) -> None:
    verdict = "" if holds is None else "ok" if holds else "MISSED"
    print(f"  {name:<70}{value:<26}{target:<16}{verdict}".rstrip(), flush=True)


def ratio(
    name: str, values: Sequence[float], bases: Sequence[float], most: float | None = None, least: float | None = None
) -> None:
    """`values` and `bases` hold one number a round."""
    ratios = [value / base for value, base in zip(values, bases, strict=True)]
    middle = median(ratios)
    shown = f"{middle:.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    if most is not None:
        figure(name, shown, f"at most {most:g}", middle <= most)
    elif least is not None:
        figure(name, shown, f"at least {least:g}", middle >= least)
    else:
        figure(name, shown)


def difference(name: str, ratios: Sequence[float], others: Sequence[float], most: float | None = None) -> None:
    """Both hold one ratio a round."""
    differences = [value - other for value, other in zip(ratios, others, strict=True)]
    middle = median(differences)
    shown = f"{middle:+.2f} ({min(differences):+.2f} to {max(differences):+.2f})"
    figure(name, shown, "" if most is None else f"at most {most:+.2f}", None if most is None else middle <= most)
