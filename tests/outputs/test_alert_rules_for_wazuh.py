"""Wazuh is not at hand, so this only checks the example rules against the events' fields."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from nad_agent.incidents.alert import Phase, Severity
from nad_agent.kinds import KINDS
from nad_agent.outputs import eve
from support.alerts import HEARTBEAT, LOST_INTERFACE, NEW_DEVICE, SCAN

RULES = ElementTree.parse(Path(__file__).parents[2] / "examples/wazuh/nad-agent_rules.xml")


def level(item, rule_id):
    """That of the deepest rule below `rule_id` whose fields match."""
    event = json.loads(eve.encode(item))

    def field(name):
        value = event
        for key in name.split("."):
            value = value.get(key, {})
        return json.dumps(value).strip('"')

    for rule in RULES.iter("rule"):
        if rule_id in rule.findtext("if_sid", "").split(", ") and all(
            re.search(test.text, field(test.get("name"))) for test in rule.iter("field")
        ):
            for name in re.findall(r"\$\((.*?)\)", rule.findtext("description")):
                assert field(name) != "{}"
            return level(item, rule.get("id")) or int(rule.get("level"))
    return None


@pytest.mark.parametrize("parent", ["86601", "99915", "99916", "109100"])
def test_levels_follow_severity_and_phase_for_every_kind(parent):
    for kind in KINDS:
        alerts = [replace(SCAN, kind=kind, title=kind.display_name, severity=s) for s in Severity]
        levels = {
            phase: [level(replace(alert, phase=phase), parent) for alert in alerts]
            for phase in Phase
        }
        assert levels == {"start": [12, 9, 5, 3], "update": [10, 7, 4, 3], "end": [3, 3, 3, 3]}


@pytest.mark.parametrize("parent", ["86600", "109100"])
def test_levels_of_notices(parent):
    assert [level(each, parent) for each in (HEARTBEAT, NEW_DEVICE, LOST_INTERFACE)] == [3, 5, 10]
