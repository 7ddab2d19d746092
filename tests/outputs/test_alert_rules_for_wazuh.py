"""Wazuh is not at hand, so this only checks the example rules against the events' fields."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from nad_agent.incidents.alert import Phase, Severity
from nad_agent.outputs import eve
from support.alerts import HEARTBEAT, LOST_INTERFACE, SCAN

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


@pytest.mark.parametrize(("alerts", "notices"), [("86601", "86600"), ("109100", "109100")])
def test_levels_follow_severity_and_phase(alerts, notices):
    levels = {
        phase: [level(replace(SCAN, phase=phase, severity=grade), alerts) for grade in Severity]
        for phase in Phase
    }
    assert levels == {"start": [12, 9, 5, 3], "update": [10, 7, 4, 3], "end": [3, 3, 3, 3]}
    assert (level(HEARTBEAT, notices), level(LOST_INTERFACE, notices)) == (3, 10)
