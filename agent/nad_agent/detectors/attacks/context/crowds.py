"""Whether the flow that was counted last nears a floor, and is part of the crowd around it."""

import cython
from cython.cimports.nad_agent._c import u32, u64
from cython.cimports.nad_agent.detectors.attacks.context._context import (
    APART_FROM_DESTINATION,
    APART_FROM_SERVICE,
    CHANNEL,
    DESTINATION,
    PAIR,
    SERVICE,
    SWEEP,
    ScopeRef,
    WindowRef,
    flows_in,
    recent_flows,
    recent_packets,
)
from cython.cimports.nad_agent.detectors.attacks.context.counts import HostContext
from cython.cimports.nad_agent.flows import _flow as known
from cython.cimports.nad_agent.flows._flow import FlowRef, SideRef, inward, outward

from nad_agent.detectors.attacks.context import floors

SCAN_TARGETS = cython.declare(u64, floors.SCAN_TARGETS)
SWEEP_TARGETS = cython.declare(u64, floors.SWEEP_TARGETS)
GUESSES = cython.declare(u32, floors.GUESSES)
HELD_CONNECTIONS = cython.declare(u32, floors.HELD_CONNECTIONS)
FLOOD_PACKETS = cython.declare(u64, floors.FLOOD_PACKETS)

MINOR_PART = cython.declare(u64, 4)  # a part with one packet in so many is not the load
RARELY = cython.declare(u64, 8)  # one flow in so many
DOWNLOAD_PACKETS = cython.declare(u32, floors.BUSY_PACKETS)
DOWNLOAD_BYTES = cython.declare(cython.double, 500)  # served for each packet of the client


def crowd_role(context: HostContext, flow: FlowRef) -> u32:
    """Where a flow is unlike the crowd on its destination, it is judged as if it were alone.

    A guesser then cannot hide beside a flood, and nor is a customer taken for part of it.
    """
    destination: ScopeRef = context.held[DESTINATION]
    service: ScopeRef = context.held[SERVICE]
    if not _is_minor(context.held[PAIR], destination):
        return 0
    is_apart: cython.bint
    if flow.facts & known.ESTABLISHED:
        if _is_minor(context.held[CHANNEL], service) and _is_unconnected(service):
            return APART_FROM_DESTINATION | APART_FROM_SERVICE
        is_apart = _is_unconnected(destination) or _is_minor(service, destination)
        return APART_FROM_DESTINATION if is_apart else 0
    peers: u64 = _peers(cython.address(destination.past))
    flows: u64 = flows_in(cython.address(context.held[PAIR].past))
    is_apart = is_port_scan(context) and (
        flows * peers >= RARELY * cython.cast(u64, flows_in(cython.address(destination.past)))
    )
    return APART_FROM_DESTINATION if is_apart else 0


def nears_own_floor(context: HostContext) -> cython.bint:
    """Half of what a scan or guessing amounts to, by this source alone."""
    pair: ScopeRef = context.held[PAIR]
    sweep: ScopeRef = context.held[SWEEP]
    channel: ScopeRef = context.held[CHANNEL]
    ports: u64 = _ports(cython.address(pair.past))
    recent: u64 = _ports(cython.address(pair.recent)) * _peers(cython.address(sweep.recent))
    return (
        2 * max(ports, recent) >= SCAN_TARGETS
        or 2 * ports * _peers(cython.address(sweep.past)) >= SWEEP_TARGETS
        or 2 * (channel.past.current.established + channel.past.previous.established) >= GUESSES
    )


def nears_shared_floor(context: HostContext, flow: FlowRef) -> cython.bint:
    """Half of what a denial of service amounts to, by all the sources that the flow is like."""
    destination: ScopeRef = context.destination_of(flow)
    return 2 * context.service_of(flow).open >= HELD_CONNECTIONS or (
        2 * recent_packets(destination) >= FLOOD_PACKETS
        and not (_is_download(flow) and recent_flows(context.held[PAIR]) < GUESSES)
    )


def is_port_scan(context: HostContext) -> cython.bint:
    """Many ports of one host, and hardly any of them twice."""
    pair: WindowRef = cython.address(context.held[PAIR].past)
    return 2 * _ports(pair) >= max(SCAN_TARGETS, flows_in(pair))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_download(flow: FlowRef) -> cython.bint:
    """Its packets acknowledge a large answer, so their number is the server's doing."""
    out: SideRef = outward(flow)
    back: SideRef = inward(flow)
    return (
        flow.facts & known.ESTABLISHED != 0
        and out.length.count >= DOWNLOAD_PACKETS
        and MINOR_PART * (out.data_packets + out.futile_packets) < out.length.count
        and back.length.total > DOWNLOAD_BYTES * out.length.count
    )


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_minor(part: ScopeRef, whole: ScopeRef) -> cython.bint:
    return recent_packets(whole) >= max(FLOOD_PACKETS, MINOR_PART * recent_packets(part))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_unconnected(scope: ScopeRef) -> cython.bint:
    established: u64 = scope.recent.current.established + scope.recent.previous.established
    return RARELY * established < recent_flows(scope)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _ports(window: WindowRef) -> u64:
    return window.previous.ports + window.current.new_ports


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _peers(window: WindowRef) -> u64:
    return window.previous.peers + window.current.new_peers
