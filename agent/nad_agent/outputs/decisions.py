"""Hands the sensor what the operator decides with `nad-ctl`: silences and devices' names."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nad_agent.config import Config
from nad_agent.errors import NadError
from nad_agent.outputs.protocol import Output, Run
from nad_agent.policy import AllowRule
from nad_agent.state.decisions import DecisionFile
from nad_agent.state.device_names import NameFile
from nad_agent.state.silences import Silence, SilenceFile
from nad_agent.statistics import OutputHealth, Statistics

if TYPE_CHECKING:
    from nad_agent.sensor import Sensor

log = logging.getLogger(__name__)


class Decisions(Output):
    """While a file is damaged, what it last said holds."""

    def __init__(self, config: Config, run: Run) -> None:
        super().__init__(config, run)
        assert config.state_dir
        self._silences, self._names = SilenceFile(config.state_dir), NameFile(config.state_dir)
        self._rules: dict[Silence, AllowRule] = {}
        self._problems: dict[str, OutputHealth] = {}

    def allow_rules(self) -> list[AllowRule]:
        if self._silences.has_changed():
            with self._reading(self._silences):
                self._rules = {each: each.rule() for each in self._silences.silences().values()}
        now = time.time_ns() // 1000
        return [rule for silence, rule in self._rules.items() if silence.is_active(now)]

    def on_start(self, sensor: "Sensor") -> None:
        self._hand_on_names(sensor)

    def on_statistics(self, statistics: Statistics, sensor: "Sensor") -> None:
        self._hand_on_names(sensor)

    def health(self) -> dict[str, OutputHealth]:
        return self._problems

    def _hand_on_names(self, sensor: "Sensor") -> None:
        if self._names.has_changed():
            with self._reading(self._names):
                sensor.site.devices.set_given_names(self._names.names())

    @contextmanager
    def _reading(self, file: DecisionFile) -> Iterator[None]:
        self._problems.pop(file.path.name, None)
        try:
            yield
        except NadError as error:
            self._problems[file.path.name] = OutputHealth(str(error))
            log.warning("%s", error)
