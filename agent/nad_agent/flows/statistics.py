"""The running sums behind the flow features. `columns` turns them into features."""

import cython
from cython.cimports.nad_agent._c import NONE, SECOND, i64, memset, u32
from cython.cimports.nad_agent.decode._packet import LATER_FRAGMENT, PacketRef
from cython.cimports.nad_agent.flows._flow import BulkRef, Row, RowRef, SideRef, StatRef

IDLE_GAP = cython.declare(i64, 5 * SECOND)
BULK_PACKETS = cython.declare(u32, 4)


def begin_row(row: RowRef, time: i64, stamp: i64) -> cython.void:
    memset(row, 0, cython.sizeof(Row))
    row.stamp = stamp
    row.first = row.last = row.burst_start = time
    row.syn_ack_rtt = row.ack_rtt = NONE


def count_packet(row: RowRef, packet: PacketRef, is_backward: cython.bint) -> cython.void:
    side: SideRef = cython.address(row.backward) if is_backward else cython.address(row.forward)
    other: SideRef = cython.address(row.forward) if is_backward else cython.address(row.backward)
    time: i64 = max(packet.time, row.last)  # a packet out of order leaves a gap of 0
    if side.length.count or other.length.count:
        _count_gap(row, time)
    if side.length.count:
        _add(cython.address(side.gap), time - side.last)
    else:
        side.first_window = packet.window
    if packet.part != LATER_FRAGMENT and (
        side.header_bytes == 0 or packet.header < side.least_header
    ):
        side.least_header = packet.header
    _add(cython.address(side.length), packet.payload)
    side.header_bytes += packet.header
    side.last = time
    bit: cython.int
    flags: u32 = packet.flags  # read once, or each sum might change it
    for bit in range(8):
        side.flags[bit] += flags >> bit & 1
    if packet.payload:
        if side.data_packets == 0:
            side.first_payload = packet.payload
        is_interrupted: cython.bint = (
            other.data_packets != 0 and other.bulk.latest > side.bulk.run_start
        )
        _count_bulk(cython.address(side.bulk), time, packet.payload, is_interrupted)
        side.data_packets += 1


def end_burst(row: RowRef) -> cython.void:
    """Count the activity since the last idle gap."""
    if row.last > row.burst_start:
        _add(cython.address(row.active), row.last - row.burst_start)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _count_gap(row: RowRef, time: i64) -> cython.void:
    gap: i64 = time - row.last
    _add(cython.address(row.gap), gap)
    row.long_gaps += gap > SECOND
    if gap > IDLE_GAP:
        _add(cython.address(row.idle), gap)
        end_burst(row)
        row.burst_start = time
    row.last = time


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _count_bulk(bulk: BulkRef, time: i64, payload: u32, is_interrupted: cython.bint) -> cython.void:
    if bulk.run_packets == 0 or is_interrupted or time - bulk.latest > SECOND:
        bulk.run_start = time
        bulk.run_packets = bulk.run_bytes = 0
    bulk.run_packets += 1
    bulk.run_bytes += payload
    if bulk.run_packets == BULK_PACKETS:
        bulk.count += 1
        bulk.packets += bulk.run_packets
        bulk.bytes += bulk.run_bytes
        bulk.duration += time - bulk.run_start
    elif bulk.run_packets > BULK_PACKETS:
        bulk.packets += 1
        bulk.bytes += payload
        bulk.duration += time - bulk.latest
    bulk.latest = time


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _add(stat: StatRef, value: u32) -> cython.void:
    count: cython.double = stat.count
    if stat.count:
        # Youngs and Cramer's update: a sum of squares would cancel on steady intervals.
        excess: cython.double = count * value - stat.total
        stat.spread += excess * excess / (count * (count + 1))
        stat.low = min(stat.low, value)
        stat.high = max(stat.high, value)
    else:
        stat.low = stat.high = value
    stat.total += value
    stat.count += 1
