"""Comparisons with the fastest peer, from which the summary table and the README are made."""

from dataclasses import dataclass
from enum import StrEnum

from harness.table import Table, number, times


class Place(StrEnum):
    """Where a comparison is published. One that a peer wins is always in the summary."""

    README = "README and summary"
    SUMMARY = "summary"
    IF_BEHIND = "summary, if the peer is faster"


@dataclass(frozen=True)
class Headline:
    job: str  # A noun phrase that can stand inside a sentence, such as "TFRecord images".
    unit: str
    ours: float
    peer: str
    theirs: float
    place: str

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def behind(self) -> bool:
        return self.ours < self.theirs

    @property
    def label(self) -> str:
        return self.job[0].upper() + self.job[1:]

    def cells(self) -> list[str]:
        ratio = f"**{times(self.ratio)}**" if self.behind else times(self.ratio)
        return [self.label, self.unit, number(self.ours), self.peer, number(self.theirs), ratio]


COLUMNS = ["Job", "Unit", "Recordmill", "Fastest peer", "Its rate", "Ratio"]


def table_of(headlines: list[Headline], title: str = "") -> Table:
    return Table(title, COLUMNS, rows=[[*headline.cells()] for headline in headlines])
