"""The report of a replay, as an output."""

from typing import TYPE_CHECKING

from nad_agent.capture.frames import Frames
from nad_agent.config import Config
from nad_agent.errors import UsageError
from nad_agent.incidents.alert import Alert
from nad_agent.meter.records import Records
from nad_agent.outputs.files import require_format, require_replaceable
from nad_agent.outputs.protocol import Output, Run
from nad_agent.statistics import Statistics

if TYPE_CHECKING:
    from nad_agent.sensor import Sensor

try:
    from nad_agent.outputs.report.page import Report
except ImportError as error:
    raise UsageError(
        f"--report needs Jinja2 and Matplotlib ({error}); "
        'run `pip install ".[report]"` in a clone of nad-agent'
    ) from None


class ReportFile(Output):
    def __init__(self, config: Config, run: Run) -> None:
        super().__init__(config, run)
        assert config.report
        self._path = config.report
        self._report = Report(config.report, run.paths, config)

    @classmethod
    def check(cls, config: Config, run: Run) -> None:
        assert config.report
        if run.is_live:
            raise UsageError("report: only a replay writes a report; remove it, or use --pcap")
        require_format(config.report, "report", "HTML")
        require_replaceable(config.report, "the report")

    def on_frames(self, frames: Frames) -> None:
        self._report.timeline.add(frames.index)

    def on_flows(self, flows: Records) -> None:
        self._report.talkers.add(flows)

    def on_alert(self, alert: Alert) -> None:
        self._report.incidents.add(alert)

    def on_statistics(self, statistics: Statistics, sensor: "Sensor") -> None:
        if self.run.captures and self.run.is_finishing(self._path):
            self._report.write(self.run.captures, statistics.summary, self.run.stopped_by)
