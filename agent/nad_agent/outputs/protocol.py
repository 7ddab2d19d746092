"""What an output is. It defines the hooks that it needs, and inherits the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nad_agent.config import Config
from nad_agent.incidents.alert import Alert
from nad_agent.notices import Notice
from nad_agent.settings import OwnTraffic
from nad_agent.statistics import OutputHealth, Statistics

if TYPE_CHECKING:
    from nad_agent.capture.files import CaptureSet
    from nad_agent.flows.records import Records
    from nad_agent.flows.streams import Batch, Stream
    from nad_agent.sensor import Sensor


@dataclass
class Run:
    """One replay or live capture, as its driver keeps it up to date."""

    is_live: bool
    paths: Sequence[str] = ()  # of a replay's input, as the user gave them
    captures: "CaptureSet | None" = None
    is_recorded: bool = True  # not if the state folder has had this capture, and others since
    sensor: "Sensor | None" = None  # it is made after the outputs
    is_over: bool = False  # the incidents have ended; one last `on_statistics` follows
    stopped_by: str | None = None  # what ended a replay early, such as "a signal"
    has_no_results: bool = False  # it failed before its first packet, so older files stay

    def is_finishing(self, path: Path) -> bool:
        """Whether it is time to put the results in this file."""
        return self.is_over and not (self.has_no_results and path.is_file())


class Output:
    """Hooks are called one at a time, and hold up the capture, so none may wait for long.

    A `NadError` from a hook stops a replay, with the other outputs' results whole. Live it is
    logged, and the output is called again as before.
    """

    def __init__(self, config: Config, run: Run) -> None:
        self.config, self.run = config, run

    @classmethod
    def check(cls, config: Config, run: Run) -> None:
        """Raise `NadError` for what cannot work, before a start or a reload changes anything."""

    def configure(self, config: Config) -> None:
        """At a reload, and when a deleted state folder has been made again: open files anew."""
        self.config = config

    def on_alert(self, alert: Alert) -> None: ...

    def on_notice(self, notice: Notice) -> None: ...

    def on_statistics(self, statistics: Statistics) -> None:
        """Each second of live capture, and at the end of any run.

        Only the last call's summary has leads; before it, ask `run.sensor`, and seldom.
        """

    def own_traffic(self) -> OwnTraffic:
        """What this output sends, which the detectors must not judge."""
        return ()

    def health(self) -> Mapping[str, OutputHealth]:
        """By the name of each file or destination. A name holds no secret."""
        return {}

    def close(self) -> None:
        """Also after a failure, and when a reload turns this output off."""


class Recorder(Output):
    """An output that also gets the traffic itself."""

    streams: "Collection[Stream]" = ()  # for `observe`

    def on_frames(self, index: "Records") -> None:
        """Their `FRAME` records, before any batch that they are part of."""

    def observe(self, batch: "Batch") -> None:
        """After the detectors, and after the alerts that the batch caused."""

    def on_flows(self, flows: "Records") -> None:
        """Finished flows. A replay makes them only if an output has this hook."""
