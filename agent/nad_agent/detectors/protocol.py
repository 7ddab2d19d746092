"""What a detector is. It defines the hooks that it needs, and inherits the rest."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from nad_agent.flows.streams import Batch, Stream
from nad_agent.incidents.finding import Finding
from nad_agent.incidents.lead import Lead
from nad_agent.incidents.site import Site
from nad_agent.incidents.statements import group_statements
from nad_agent.incidents.tracker import Placement, Tracker
from nad_agent.network.contacts.watchers import Watcher
from nad_agent.settings import SensorSettings
from nad_agent.summary import Summary


class StateFormat(NamedTuple):
    name: str  # of its file in the state folder, less `.state`
    versions: Mapping[int, Any]  # the msgspec type of each that can be read; the last is written


class Detector(Protocol):
    """Reads no clock and does no I/O. How packets fall into batches changes no finding."""

    site: Site
    streams: Collection[Stream] = ()  # the meter computes only those that someone wants
    watchers: Collection[Watcher] = ()  # of contacts
    state_format: StateFormat | None = None

    def __init__(self, site: Site) -> None:
        self.site = site

    def configure(self, settings: SensorSettings) -> None:
        """At the start and at each reload. On `UsageError` nothing has changed."""

    def observe(self, batch: Batch) -> Iterable[Finding[Any]]:
        """Findings in time order, dated from the end of the last batch to the end of this one."""

    def finish(self, now: int) -> Iterable[Finding[Any]]:
        """No packet is to come. Findings, dated now, about what it was still waiting for."""
        return ()

    def group(self, finding: Finding[Any], tracker: Tracker) -> Placement | None:
        """Add the finding to its incident. This default takes those of `state_incident`."""
        return group_statements(finding, tracker)

    def leads(self) -> Iterable[Lead]:
        return ()

    def weigh(self, leads: Sequence[Lead]) -> Iterable[Lead]:
        """Further leads, in the light of those of all detectors."""
        return ()

    def learning(self) -> str | None:
        """What it cannot judge yet, in words for the operator."""
        return None

    def add_counts(self, summary: Summary) -> None:
        """Note what its bounds have shed."""

    def export_state(self) -> object:
        """In the last version of `state_format`, or None while there is nothing to keep."""
        return None

    def restore_state(self, state: Any) -> None:  # noqa: ANN401
        """Before the first packet, in any version of `state_format`. `ValueError` refuses it."""
