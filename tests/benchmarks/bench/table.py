"""Figures as lines of a Markdown table."""

import statistics
from dataclasses import dataclass, field

_DIALECTS = {"anthropic": "Messages", "chat": "Chat", "responses": "Responses"}


@dataclass
class Figure:
    """`addon`, `baseline` and `litellm` hold one value a round. `limit` bounds the ratio, and `most` the value."""

    name: str
    dialect: str
    unit: str
    addon: list
    baseline: list = field(default_factory=list)
    litellm: list = field(default_factory=list)
    limit: float | None = None
    most: float | None = None

    def ratios(self, values):
        return [value / base for value, base in zip(values, self.baseline, strict=False) if base]

    def amount(self, values):
        if not values:
            return ""
        median = statistics.median(values)
        number = f"{median:,.0f}" if median >= 1000 else f"{median:.{4 if median >= 100 else 3}g}"
        return f"{number} {self.unit}".strip()

    def ratio(self):
        if not (ratios := self.ratios(self.addon)):
            return ""
        if len(ratios) == 1:
            return f"{ratios[0]:.2f}"
        low, median, high = statistics.quantiles(ratios, method="inclusive")
        return f"{median:.2f} ({low:.2f}–{high:.2f})"

    def verdict(self):
        if self.baseline and self.limit is not None:
            bound, met = f"{self.limit:g}", statistics.median(self.ratios(self.addon)) <= self.limit
        elif (most := self.limit if self.most is None else self.most) is not None:
            bound, met = self.amount([most]), statistics.median(self.addon) <= most
        else:
            return ""
        return f"{bound}: {'met' if met else '**missed**'}"

    def line(self, with_litellm):
        cells = [self.name, _DIALECTS.get(self.dialect, self.dialect), self.amount(self.baseline)]
        cells += [self.amount(self.addon), self.ratio(), self.verdict()]
        if with_litellm:
            ratios = self.ratios(self.litellm)
            cells.append(self.amount(self.litellm) + (f" ({statistics.median(ratios):.2f})" if ratios else ""))
        return _line(cells)


def _line(cells):
    return f"| {' | '.join(cells)} |"


def heading(with_litellm):
    names = ["Figure", "Dialect", "Baseline", "Addon", "Ratio (quartiles)", "At most"]
    names += ["LiteLLM (ratio)"] if with_litellm else []
    return f"{_line(names)}\n{'|---' * len(names)}|"
