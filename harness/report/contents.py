"""What a report says, in whichever form."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.report.article import Article
from harness.report.coverage import coverage_gist, coverage_sentence
from harness.report.fault_list import fault_counts
from harness.report.grouping.declined import group_declined
from harness.report.grouping.group import Declined, Group
from harness.report.grouping.groups import group_failures, group_known
from harness.report.stored.audit import Note, audit
from harness.report.stored.merging import Column, merge
from harness.report.stored.reading import RESULTS, Stored
from harness.report.summary import totals
from harness.report.support_table import SupportTable, support_table
from harness.report.table import Grid
from harness.runner.result import JUDGED, WRONG, Verdict
from harness.runner.shortfall import is_judged
from harness.runner.wording import counted, few

_MOST_NAMED = 2  # backends, each with its own counts in the headline


class Section(NamedTuple):
    column: Column
    faults: list[Group]  # the gravest first
    known: list[Group]
    support: SupportTable | None
    declined: list[Declined]


@dataclass(frozen=True)
class Report:
    files: Sequence[Stored]
    sections: list[Section]
    notes: list[Note]
    articles: list[Article]

    @property
    def status(self) -> int:
        """As a command's exit status."""
        if any(section.faults for section in self.sections) or any(a.verdict in WRONG for a in self.articles):
            return 1
        return 2 if self._gaps or not self._judged else 0

    @property
    def _gaps(self) -> bool:
        return any(note.gap for note in self.notes)

    @property
    def _judged(self) -> bool:
        in_runs = any(is_judged(section.column.results) for section in self.sections)
        return in_runs or any(article.verdict in JUDGED for article in self.articles)

    @property
    def headline(self) -> str:
        gist = coverage_gist([section.column for section in self.sections])
        return f"{self._verdict} ({gist})" if gist else self._verdict

    @property
    def _verdict(self) -> str:
        faulty_runs = [section for section in self.sections if section.faults]
        findings = [f"{fault_counts(s.faults)} on {s.column.label}" for s in faulty_runs]
        if len(faulty_runs) > _MOST_NAMED:
            groups = [group for section in faulty_runs for group in section.faults]
            findings = [f"{fault_counts(groups)} on {few(section.column.label for section in faulty_runs)}"]
        if faulty := Counter(article.kind for article in self.articles if article.verdict in WRONG):
            findings.append(f"a fault in {' and '.join(counted(n, kind) for kind, n in faulty.items())}")
        if findings:
            sentence = "; ".join([*findings, "results are missing"] if self._gaps else findings)
            return sentence[0].upper() + sentence[1:]
        if self.status:
            return f"{'Results are missing' if self._judged else 'Nothing was judged'}, so this is not a pass"
        known = sum(section.column.counts[Verdict.KNOWN] for section in self.sections)
        return f"Nothing is wrong but {counted(known, 'known failure')}" if known else "Nothing is wrong"

    @property
    def coverage(self) -> str:
        """Says how the runs fall short of the whole suite. Empty if they do not."""
        return coverage_sentence([section.column for section in self.sections])

    def totals(self) -> Grid:
        return totals([(s.column.label, s.column.profile, s.column.counts) for s in self.sections])


def report_of(files: Sequence[Stored]) -> Report:
    runs = [file for file in files if file.kind == RESULTS]
    columns = merge(runs)
    articles: list[Article] = []
    if others := [file for file in files if file.kind != RESULTS]:
        from harness.report.articles import article_of  # slow to import

        articles += map(article_of, others)
    sections = [
        Section(
            each,
            group_failures(each.results),
            group_known(each.results),
            support_table(each),
            group_declined(each.results, each.inferred_support) if each.counts[Verdict.UNSUPPORTED] else [],
        )
        for each in columns
    ]
    unjudged = [
        Note(f"{each.title}: {each.verdict}", True) for each in articles if each.verdict not in JUDGED
    ]
    return Report(files, sections, [*unjudged, *audit(runs, columns)], articles)
