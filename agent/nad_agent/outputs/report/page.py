"""Gathers what a replay sees, and writes the page."""

import base64
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from nad_agent import __version__
from nad_agent.capture.files import CaptureSet
from nad_agent.config import Config
from nad_agent.detectors import detector_title
from nad_agent.incidents.pictures import SeriesChange
from nad_agent.incidents.wording import counted
from nad_agent.outputs.advice import next_step
from nad_agent.outputs.files import write_result
from nad_agent.outputs.report import inputs, units, wording
from nad_agent.outputs.report.chart import chart
from nad_agent.outputs.report.figures import plots
from nad_agent.outputs.report.shortlist import Shortlist
from nad_agent.outputs.report.talkers import Talkers
from nad_agent.outputs.report.timeline import Timeline
from nad_agent.outputs.terminal import printable
from nad_agent.outputs.times import clock
from nad_agent.outputs.verdict import SKIP_EXPLANATIONS
from nad_agent.summary import Summary

MAX_DRAWN = 10  # incidents with Wigner-SVD plots
MAX_LISTED = 20  # files, and problems
MAX_TEXT = 1000  # characters of outside text


class Report:
    def __init__(self, path: Path, paths: Sequence[str], config: Config) -> None:
        self._path, self._paths, self._config = path, paths, config
        self.timeline, self.talkers, self.incidents = Timeline(), Talkers(), Shortlist()

    def write(self, captures: CaptureSet, summary: Summary, stopped_by: str | None) -> None:
        """`stopped_by` names what ended the reading early, such as "a signal"."""
        page = self._render(captures, summary, stopped_by)
        write_result(self._path, page.encode(), "the report")

    def _render(self, captures: CaptureSet, summary: Summary, stopped_by: str | None) -> str:
        shown, detectors = self.incidents.shown, self._config.detectors
        is_cut = any(file.is_cut for file in captures.files)
        is_whole = not (stopped_by or captures.faults or is_cut)
        stretches = self.timeline.stretches()
        views = [
            (alert.incident_id, alert.picture)
            for alert in shown
            if isinstance(alert.picture, SeriesChange)
        ]
        templates = _templates()
        style, script = (
            templates.get_template(name).render() for name in ("page.css", "copy.js.j2")
        )
        return templates.get_template("page.html.j2").render(
            style=Markup(style),
            script=Markup(script),
            policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
            f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'",
            verdict=wording.verdict(self.incidents, summary, detectors, is_whole=is_whole),
            stopped_by=stopped_by,
            problems=inputs.input_problems(captures),
            files=captures.files,
            sole_file=inputs.sole_file(self._paths),
            config=self._config,
            summary=summary,
            shortcuts=wording.shortcuts(summary),
            timeline=self.timeline,
            charts=[chart(stretch, shown) for stretch in stretches],
            uncharted=summary.packets - sum(int(each.packets.sum()) for each in stretches),
            incidents=self.incidents,
            plots={name: plots(view) for name, view in views[:MAX_DRAWN]},
            hosts=self.talkers.hosts(),
            services=self.talkers.services(),
        )


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(
        version=__version__,
        max_drawn=MAX_DRAWN,
        max_listed=MAX_LISTED,
        placeholder=inputs.PLACEHOLDER,
        skip_explanations=SKIP_EXPLANATIONS,
    )
    templates.filters.update(
        outside=_outside,
        with_code=_with_code,
        number="{:,}".format,
        counted=counted,
        scaled=units.scaled,
        duration=units.duration,
        clock=clock,
        next_step=next_step,
        detector_name=detector_title,
        file_name=inputs.file_name,
        tcpdump_command=inputs.tcpdump_command,
    )
    return templates


def _outside(words: str) -> str:
    """Of bounded length, with undecodable bytes and direction overrides spelled out."""
    shown = printable(words)
    return shown if len(shown) <= MAX_TEXT else f"{shown[:MAX_TEXT]}…"


def _with_code(words: str) -> Markup:
    """The agent's own sentences put names of settings in backticks."""
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(words))))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
