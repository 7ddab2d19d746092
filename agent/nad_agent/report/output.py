"""The report of a replay, as an output."""

from nad_agent.config import Config
from nad_agent.errors import UsageError
from nad_agent.flows.records import Records
from nad_agent.incidents.alert import Alert
from nad_agent.outputs.files import require_format, require_replaceable, write_result
from nad_agent.outputs.protocol import Recorder, Run
from nad_agent.outputs.verdict import SKIP_EXPLANATIONS
from nad_agent.report import inputs, wording
from nad_agent.report.page import Contents, render
from nad_agent.report.shortlist import Shortlist
from nad_agent.report.stories import peer_name
from nad_agent.report.talkers import Talkers
from nad_agent.report.traffic import TrafficBins
from nad_agent.statistics import Statistics


class ReportFile(Recorder):
    def __init__(self, config: Config, run: Run) -> None:
        super().__init__(config, run)
        assert config.report
        self._path = config.report
        self._traffic_bins, self._talkers, self._incidents = TrafficBins(), Talkers(), Shortlist()

    @classmethod
    def check(cls, config: Config, run: Run) -> None:
        assert config.report
        if run.is_live:
            raise UsageError("report: only a replay writes a report; remove it, or use --pcap")
        require_format(config.report, "report", "HTML")
        require_replaceable(config.report, "the report")

    def on_frames(self, index: Records) -> None:
        self._traffic_bins.add(index)

    def on_flows(self, flows: Records) -> None:
        self._talkers.add(flows)

    def on_alert(self, alert: Alert) -> None:
        self._incidents.add(alert)

    def on_statistics(self, statistics: Statistics) -> None:
        captures, summary, config = self.run.captures, statistics.summary, self.config
        if not (captures and (sensor := self.run.sensor) and self.run.is_finishing(self._path)):
            return
        is_cut = any(file.is_cut for file in captures.files)
        is_partial = bool(self.run.stopped_by or captures.faults or is_cut)
        contents = Contents(
            coverage=wording.Coverage(
                has_traffic=bool(summary.flows),
                part=" in the part that was read" * is_partial,
                silenced="what was allowed or dismissed" * bool(summary.silenced_findings),
            ),
            detectors=config.detectors,
            traffic_bins=self._traffic_bins,
            incidents=self._incidents,
            leads=summary.leads,
            devices=sensor.site.devices.records(),
            learning=sensor.learning(),
            site=sensor.site,
        )
        hosts = self._talkers.hosts()
        page = render(
            "replay.html.j2",
            contents,
            stopped_by=self.run.stopped_by,
            problems=inputs.input_problems(captures),
            files=captures.files,
            sole_file=inputs.sole_file(self.run.paths),
            config=config,
            summary=summary,
            skip_explanations=SKIP_EXPLANATIONS,
            shortcuts=wording.shortcuts(summary),
            hosts=hosts,
            host_names={host.name: peer_name(sensor.site, host.name) for host in hosts.talkers},
            services=self._talkers.services(),
        )
        write_result(self._path, page.encode(), "the report")
