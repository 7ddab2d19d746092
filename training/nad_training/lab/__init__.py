"""Synthetic, seeded, labelled traffic: tables of packet headers, written to files and never sent.

A *recipe* writes one sort of traffic onto a `Network`, drawing every rate, size and delay afresh.
A *scenario* is the resulting packet table with its attacks. Honest and hostile recipes share the
same datagrams, TCP connections and protocol dialogues, so only behaviour tells them apart.
"""

from nad_training.lab.packets import PACKET, Packets
from nad_training.lab.pcap import to_pcap
from nad_training.lab.recipes import SCENARIOS, Recipe, generate
from nad_training.lab.scenario import Attack, Scenario, overlay
from nad_training.lab.stories import demo, home_week

__all__ = [
    "PACKET",
    "SCENARIOS",
    "Attack",
    "Packets",
    "Recipe",
    "Scenario",
    "demo",
    "generate",
    "home_week",
    "overlay",
    "to_pcap",
]
