"""How results are printed."""

import dataclasses
import statistics
from collections.abc import Sequence


@dataclasses.dataclass
class Figure:
    name: str
    value: float
    unit: str
    limit: float

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit

    def __str__(self) -> str:
        verdict = "" if self.is_met else "  MISSED"
        return f"{self.name:68} {self.value:8.3f} {self.unit:3} (limit {self.limit:g}){verdict}"


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, then the least and the greatest."""
    return (f"{statistics.median(values):.{digits}f} "
            f"({min(values):.{digits}f} to {max(values):.{digits}f})")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells: str) -> None:
    """Of a Markdown table."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
