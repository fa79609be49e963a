"""The findings about one row or agent, out of those of its run."""

from a2atap.model.findings import grouped
from a2atap.model.traffic import CallKind
from a2atap.query.rows import Row
from a2atap.viewmodel.overview.summary import RunFindings
from a2atap.viewmodel.pane.agents import Agent
from a2atap.viewmodel.pane.summary import calls_of
from a2atap.viewmodel.related import RelatedRows
from a2atap.viewmodel.status.findings import FindingList, list_findings


def findings_about(related: RelatedRows, subject: Row | Agent, found: RunFindings) -> FindingList:
    if isinstance(subject, Agent):
        groups = [group for group in found.groups if group.first.peer == subject.name]
    else:
        calls = calls_of(related, subject) if subject.source.kind is CallKind.A2A else []
        groups = grouped(each for call in calls for each in found.by_call.get(call.number, ()))
    return list_findings(groups, related.labels, found.failed)
