"""What EBF and AE2 see of a snapshot.

Addresses, port numbers, hop limits, windows and clock times are left out: they would tell a model
which network made a capture. "Out" is the direction of whoever sent first.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from nad_agent import SECOND
from nad_agent.meter.outbox import FACTS, SNAPSHOT
from nad_agent.meter.records import (
    ICMP,
    ICMPV6,
    TCP,
    UDP,
    Records,
    deviation,
    flag_count,
    from_first_sender,
    mean,
    ratio,
)

Features = Iterator[tuple[str, NDArray[np.generic]]]

_FIRST_CLIENT_PORT = 1024
_LEAST_SPAN = 0.05  # seconds; a rate over less is noise

# Scope to the members that it counts distinct.
_SCOPES = {
    "source": ("peers", "ports"),
    "destination": ("peers", "ports"),
    "pair": ("ports",),
    "service": ("peers",),
    "sweep": ("peers",),
    "channel": (),
}


def feature_matrix(snapshots: Records) -> NDArray[np.float32]:
    """One row per snapshot, one column per name in `FEATURES`."""
    columns = np.empty((len(FEATURES), len(snapshots)), np.float32)
    for column, (_, values) in zip(columns, _features(snapshots), strict=True):
        column[:] = values
    return np.ascontiguousarray(columns.T)


def looks_like_reply(flows: Records) -> NDArray[np.bool_]:
    """Whether the first packet is of a sort that is sent in answer to another."""
    ends, out = flows["ends"], flows["row"]["forward"]
    is_icmp = np.isin(ends["protocol"], (ICMP, ICMPV6))
    is_icmp_request = np.isin(ends["icmp_type"], (8, 13, 17, 128))
    from_service = (ends["source_port"] < _FIRST_CLIENT_PORT) & (
        ends["destination_port"] >= _FIRST_CLIENT_PORT
    )
    began_as_reply = (
        (flows["began_backward"] > 0)
        | (is_icmp & ~is_icmp_request)
        | (flag_count(out, "RST") == out["length"]["count"])
        | (from_service & (flag_count(out, "SYN") == 0))
    )
    driver = from_first_sender(flows, out, flows["row"]["backward"])
    mostly_replies = 2 * driver["reply_packets"] > driver["length"]["count"]
    return np.asarray(np.where(flows["is_turned"], mostly_replies, began_as_reply))


def is_satisfied(flows: Records) -> NDArray[np.bool_]:
    """Whether the first sender's last request was answered, and it is reading the answer."""
    has_asked = flows["facts"] & FACTS["asked"] > 0
    is_answered = flows["data_was_backward"] != flows["began_backward"]
    return np.asarray(has_asked & is_answered & ~_is_stalling(flows))


def _is_stalling(flows: Records) -> NDArray[np.bool_]:
    source, destination = flows["source"]["is_full"], flows["destination"]["is_full"]
    return np.asarray(np.where(flows["began_backward"], destination, source), bool)


def _features(snapshots: Records) -> Features:
    yield from _flow(snapshots["flow"], snapshots["time"])
    for scope, members in _SCOPES.items():
        context = snapshots[scope]
        for name, values in _context(context, members):
            yield f"{scope}_{name}", values
    for scope in ("source", "service", "channel"):
        for name, values in _sessions(snapshots[scope]):
            yield f"{scope}_{name}", values
    yield from _relations(snapshots)
    # Models of format 1 know only those above.
    yield from _progress(snapshots["flow"])
    yield from _service_given(snapshots)
    yield from _last_dialogue(snapshots["channel"]["dialogue"])
    yield from _subnet(snapshots)
    yield from _hours(snapshots)


def _flow(flows: Records, now: NDArray[np.int64]) -> Features:
    ends, row = flows["ends"], flows["row"]
    out = from_first_sender(flows, row["forward"], row["backward"])
    back = from_first_sender(flows, row["backward"], row["forward"])
    yield "is_tcp", ends["protocol"] == TCP
    yield "is_udp", ends["protocol"] == UDP
    yield "is_headless", ends["headless"]
    yield "is_to_group", _is_to_group(flows)
    yield "looks_like_reply", looks_like_reply(flows)
    yield "began_with_syn_ack", flows["began_backward"] > flows["is_turned"]
    for fact in ("answered", "refused", "established", "ended", "greeted"):
        yield f"is_{fact}", flows["facts"] & FACTS[fact] > 0
    yield "age", np.minimum(now - flows["began"], 120 * SECOND) / SECOND
    yield "duration", (row["last"] - row["first"]) / SECOND
    yield "longest_gap", row["gap"]["high"] / SECOND
    yield "turns", flows["turns"]
    yield "fresh_packets", flows["fresh_packets"]
    fresh_seconds = np.maximum(flows["fresh_time"] / SECOND, _LEAST_SPAN)
    yield "fresh_rate", flows["fresh_packets"] / fresh_seconds
    for name, side in (("out", out), ("in", back)):
        yield f"packets_{name}", side["length"]["count"]
        yield f"data_packets_{name}", side["data_packets"]
        yield f"bytes_{name}", side["length"]["total"]
        yield f"first_size_{name}", side["first_payload"]
        yield f"mean_size_{name}", ratio(side["length"]["total"], side["data_packets"])
        yield f"size_variation_{name}", _size_variation(side)
    packets = out["length"]["count"]
    yield "reply_share", ratio(back["length"]["count"], packets)
    yield "header_size", out["least_header"]
    yield "gap_variation", ratio(deviation(out["gap"]), mean(out["gap"]))
    yield "resent_share", ratio(out["retransmissions"], packets)
    for flag in ("SYN", "ACK", "FIN", "RST"):
        yield f"{flag.lower()}_share", ratio(flag_count(out, flag), packets)


def _is_to_group(flows: Records) -> NDArray[np.bool_]:
    """Multicast or broadcast."""
    high, low = flows["ends"]["destination"]["high"], flows["ends"]["destination"]["low"]
    is_broadcast = (low == 0xFFFF_FFFF_FFFF) | (flows["destination"]["mac"] == 0xFFFF_FFFF_FFFF)
    return np.asarray((high >> 56 == 0xFF) | (low >> 28 == 0xFFFF_E) | is_broadcast)


def _size_variation(side: Records) -> NDArray[np.float64]:
    """Of the packets that carry data. A tool repeats one message; a program's vary."""
    length = side["length"]
    squares = length["spread"] + length["total"] * mean(length)
    return np.sqrt(np.maximum(ratio(squares * side["data_packets"], length["total"] ** 2) - 1, 0))


def _context(context: Records, members: tuple[str, ...]) -> Features:
    recent, past = context["recent"], context["past"]
    yield "recent_flows", recent["flows"]
    yield "recent_packet_rate", recent["packets_out"] / _span(recent)
    yield "recent_answered", _share(recent["answered"], recent["flows"])
    yield "flows", past["flows"]
    yield "flow_rate", past["flows"] / _span(past)
    yield "refused", _share(past["refused"], past["flows"])
    yield "established", _share(past["established"], past["flows"])
    yield "served", _share(past["served"], past["flows"])
    yield "packets_per_flow", past["packets_out"] / np.maximum(past["flows"], 1)
    for member in members:
        yield f"recent_{member}", recent[member]
        yield member, past[member]
        yield f"{member}_per_flow", _share(past[member], past["flows"])


def _sessions(context: Records) -> Features:
    """What the scope's conversations are like."""
    past = context["past"]
    flows = np.maximum(past["flows"], 1)
    yield "open", context["open"]
    yield "ended", _share(past["ended"], past["established"])
    yield "asked", _share(past["asked"], past["flows"])
    yield "greeted", _share(past["greeted"], past["flows"])
    yield "same_request", _share(past["same_request"], past["asked"])
    yield "same_size", _share(past["same_size"], past["ended"])
    yield "turns", ratio(past["turns"], past["ended"])
    yield "lifetime", ratio(past["seconds"], past["ended"])
    yield "bytes_out", past["bytes_out"] / flows
    yield "bytes_in", past["bytes_in"] / flows


def _relations(snapshots: Records) -> Features:
    source, destination = snapshots["source"]["past"], snapshots["destination"]["past"]
    pair, channel = snapshots["pair"]["past"], snapshots["channel"]["past"]
    sweep, arriving = snapshots["sweep"]["past"], snapshots["destination"]["recent"]
    yield "destination_same_port", _share(destination["same_source_port"], destination["flows"])
    yield "source_next_door", _share(source["same_subnet"], source["flows"])
    yield "sweep_next_door", _share(sweep["same_subnet"], sweep["flows"])
    yield "destination_packet_size", ratio(arriving["bytes_out"], arriving["packets_out"])
    yield "pair_share_of_source", _share(pair["flows"], source["flows"])
    yield "pair_share_of_destination", _share(pair["flows"], destination["flows"])
    service = snapshots["service"]["past"]
    yield "service_share_of_destination", _share(service["flows"], destination["flows"])
    yield "pair_same_port", _share(pair["same_source_port"], pair["flows"])
    yield "pair_repeats", pair["flows"].astype(float) - pair["ports"]
    yield "pair_next_port", _share(pair["next_port"], pair["flows"])
    # Only among many ports, where it tells a list of services from a random draw.
    is_spread = (pair["ports"] >= 16) & (32 * pair["ports"] >= pair["flows"])
    yield "pair_system_ports", _share(pair["system_port"], pair["flows"]) * is_spread
    yield "channel_span", _span(channel)
    yield "pair_mirrored", _share(snapshots["flows_back"], pair["flows"])
    yield "source_mirrored", _share(snapshots["flows_to_source"], source["flows"])
    yield "destination_mirrored", _share(snapshots["flows_by_destination"], destination["flows"])


def _progress(flows: Records) -> Features:
    out = from_first_sender(flows, flows["row"]["forward"], flows["row"]["backward"])
    yield "futile_share", ratio(out["futile_packets"], out["length"]["count"])
    yield "is_satisfied", is_satisfied(flows)
    yield "is_stalling", _is_stalling(flows)
    yield "is_refusal", flows["is_refusal"]
    yield "has_expired", flows["has_expired"]
    yield "replies_sent", flows["dialogue"]["replies_sent"]


def _service_given(snapshots: Records) -> Features:
    """Whether the other side serves these requests, and whether their sender waits for it."""
    source, pair = snapshots["source"]["past"], snapshots["pair"]["past"]
    arriving = snapshots["destination"]["recent"]
    yield "pair_expired", _share(pair["expired"], pair["flows"])
    yield "source_expired", _share(source["expired"], source["flows"])
    yield "source_reply_share", ratio(source["packets_in"], source["packets_out"])
    yield "source_served_bytes", ratio(source["bytes_in"], source["served"])
    yield "destination_reply_share", ratio(arriving["packets_in"], arriving["packets_out"])
    yield "destination_amplification", ratio(arriving["bytes_in"], arriving["bytes_out"])
    own_packets = snapshots["pair"]["recent"]["packets_out"]
    yield "pair_share_of_packets", _share(own_packets, arriving["packets_out"])
    for scope in ("service", "channel"):
        past = snapshots[scope]["past"]
        yield f"{scope}_same_reply", _share(past["same_reply"], past["ended"])
        yield f"{scope}_rejected", _share(past["rejected"], past["ended"])
        yield f"{scope}_overlapping", _share(past["overlapping"], past["flows"])
        yield f"{scope}_concurrency", past["seconds"] / _span(past)


def _last_dialogue(dialogue: Records) -> Features:
    """A failed login ends on a short verdict. One that succeeds goes on to do some work."""
    for number in range(3):
        yield f"last_reply_{number + 1}", dialogue["replies"][:, number]
    for name in ("request", "reply_wait", "repeated_replies", "replies_sent", "server_ended"):
        yield f"last_{name}", dialogue[name]


def _subnet(snapshots: Records) -> Features:
    load = snapshots["subnet"]
    yield "subnet_packets", load["packets_out"]
    yield "subnet_hosts", load["hosts"]
    yield "subnet_packets_per_host", ratio(load["packets_out"], load["hosts"])
    yield "subnet_packet_size", ratio(load["bytes_out"], load["packets_out"])
    yield "subnet_reply_share", ratio(load["packets_in"], load["packets_out"])
    yield "subnet_answered", ratio(load["answered"], load["flows"])
    own_packets = snapshots["source"]["recent"]["packets_out"]
    yield "source_share_of_subnet", _share(own_packets, load["packets_out"])


def _hours(snapshots: Records) -> Features:
    for scope in ("sweep", "pair", "service", "channel"):
        tally = snapshots["hours"][scope]
        suspect = tally["suspect"]
        yield f"{scope}_hours_suspect", suspect
        yield f"{scope}_hours_suspect_share", ratio(suspect, tally["flows"])
        yield f"{scope}_hours_alike", ratio(tally["alike"], suspect)
        if scope != "channel":
            yield f"{scope}_hours_members", tally["members"]
        if scope in ("sweep", "pair"):
            yield f"{scope}_hours_novelty", ratio(tally["members"], suspect)
        else:
            yield f"{scope}_hours_rejected", ratio(tally["rejected"], suspect)


def _span(counts: Records) -> NDArray[np.float64]:
    """At least a second, so that a lone burst does not read as a high rate."""
    return np.asarray(np.maximum((counts["until"] - counts["since"]) / SECOND, 1))


def _share(part: NDArray[np.number], whole: NDArray[np.number]) -> NDArray[np.float64]:
    # An outcome can be counted in a later window than its flow.
    return np.minimum(ratio(part, whole), 1)


FEATURES = tuple(name for name, _ in _features(np.zeros(0, SNAPSHOT)))
