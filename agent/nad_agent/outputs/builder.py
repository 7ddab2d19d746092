"""Builds the outputs that the settings ask for, and hands each event to all of them."""

import logging
from collections.abc import Collection
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nad_agent.config import Config
from nad_agent.errors import NadError
from nad_agent.flows.records import copied
from nad_agent.incidents.alert import Alert
from nad_agent.notices import Notice
from nad_agent.outputs import OUTPUTS
from nad_agent.outputs.protocol import Output, Recorder, Run
from nad_agent.settings import OwnTraffic
from nad_agent.statistics import OutputHealth, Statistics

if TYPE_CHECKING:
    from nad_agent.capture.frames import Frames
    from nad_agent.flows.records import Records
    from nad_agent.flows.streams import Batch, Stream
    from nad_agent.worker import Worker

log = logging.getLogger(__name__)


def check_outputs(config: Config, run: Run) -> None:
    for output_type in _types_for(config):
        output_type.check(config, run)


def _types_for(config: Config) -> list[type[Output]]:
    return [resolve_name(each.location) for each in OUTPUTS if getattr(config, each.setting)]


class Outputs:
    """One that fails costs the others nothing. In a replay it then gets no more events."""

    def __init__(self, config: Config, run: Run) -> None:
        self._run = run
        self._outputs: dict[type[Output], Output] = {}
        self._faults: dict[type[Output], NadError] = {}
        check_outputs(config, run)
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Takes settings that `check_outputs` has passed. Outputs that stay keep what they hold."""
        old, self._outputs = self._outputs, {}
        for output_type in _types_for(config):
            try:
                if output_type in old:
                    self._outputs[output_type] = old.pop(output_type)
                    self._outputs[output_type].configure(config)
                else:
                    self._outputs[output_type] = output_type(config, self._run)
            except NadError as fault:
                self._note(output_type, fault)
        for output in old.values():
            self._call(output, "close")

    @property
    def faults(self) -> list[NadError]:
        """The first of each output that failed a replay."""
        return [] if self._run.is_live else list(self._faults.values())

    @property
    def wants_flows(self) -> bool:
        return any(type(each).on_flows is not Recorder.on_flows for each in self._recorders)

    @property
    def streams(self) -> "Collection[Stream]":
        return [stream for recorder in self._recorders for stream in recorder.streams]

    def tell_of_frames(self, frames: "Frames", worker: "Worker") -> None:
        """In turn with the sensor's events, which reach the outputs by the same worker."""
        if self._recorders:
            index = copied(frames.index)
            worker.submit(partial(self._hand_on, "on_frames", index), index.nbytes)

    def observe(self, batch: "Batch") -> None:
        self._hand_on("observe", batch)

    def on_flows(self, flows: "Records") -> None:
        self._hand_on("on_flows", flows)

    def on_alert(self, alert: Alert) -> None:
        self._hand_on("on_alert", alert)

    def on_notice(self, notice: Notice) -> None:
        self._hand_on("on_notice", notice)

    def on_statistics(self, statistics: Statistics) -> None:
        self._hand_on("on_statistics", statistics)

    def own_traffic(self) -> OwnTraffic:
        return tuple(route for output in self._outputs.values() for route in output.own_traffic())

    def health(self) -> dict[str, OutputHealth]:
        return dict(item for output in self._outputs.values() for item in output.health().items())

    def close(self) -> None:
        for output in self._outputs.values():
            self._call(output, "close")

    @property
    def _recorders(self) -> list[Recorder]:
        return [each for each in self._outputs.values() if isinstance(each, Recorder)]

    def _hand_on(self, hook: str, *arguments: object) -> None:
        for output_type, output in self._outputs.items():
            if hasattr(output, hook) and (self._run.is_live or output_type not in self._faults):
                self._call(output, hook, *arguments)

    def _call(self, output: Output, hook: str, *arguments: object) -> None:
        try:
            getattr(output, hook)(*arguments)
        except NadError as fault:
            self._note(type(output), fault)

    def _note(self, output_type: type[Output], fault: NadError) -> None:
        if not self._run.is_live:
            self._faults.setdefault(output_type, fault)
        elif str(fault) != str(self._faults.get(output_type)):
            self._faults[output_type] = fault
            log.warning("%s", fault)
