"""The two loops over libpcap that run once per frame. Functions arrive as their addresses."""

import cython
from cython.cimports.nad_agent._c import SECOND, Bytes, FrameIndex, FrameRef, WritableBytes, memcpy
from cython.cimports.nad_agent.capture._pcap import (
    Dispatch,
    HeaderRef,
    OfflineFilter,
    Opaque,
    Payload,
    PcapHeader,
)


@cython.cclass
class Collector:
    """Copies frames out of the kernel's ring, until either of its buffers is full."""

    count = cython.declare(cython.Py_ssize_t, visibility="readonly")  # frames of the latest read
    size = cython.declare(cython.Py_ssize_t, visibility="readonly")  # and their bytes
    is_full = cython.declare(cython.bint, visibility="readonly")
    data: WritableBytes
    index: FrameIndex
    snap_length: cython.Py_ssize_t

    def __init__(self, data: WritableBytes, index: FrameIndex, snap_length: int) -> None:
        self.data = data
        self.index = index
        self.snap_length = snap_length

    def read(self, pcap_dispatch: cython.size_t, handle: cython.size_t) -> int:
        """Until a buffer is full or the ring is empty. Returns libpcap's latest status."""
        dispatch: Dispatch = cython.cast(Dispatch, pcap_dispatch)
        status: cython.int = 1
        self.count = self.size = 0
        self.is_full = False
        while status > 0:  # one call reads one block at most
            room: cython.int = min(
                len(self.index) - self.count, (len(self.data) - self.size) // self.snap_length
            )
            if room == 0:
                self.is_full = True
                break
            status = dispatch(
                cython.cast(Opaque, handle), room, _collect, cython.cast(Opaque, self)
            )
        return status


@cython.cfunc
@cython.exceptval(check=False)
def _collect(user: Opaque, header: HeaderRef, payload: Payload) -> cython.void:
    """It cannot raise: `read` asks for no more frames than are sure to fit."""
    collector: Collector = cython.cast(Collector, user)
    frame: FrameRef = cython.address(collector.index[collector.count])
    frame.time = header.seconds * SECOND + header.microseconds
    frame.offset = collector.size
    frame.captured = min(header.captured, collector.snap_length)
    frame.wire = header.wire
    memcpy(cython.address(collector.data[collector.size]), payload, frame.captured)
    collector.size += frame.captured
    collector.count += 1


def match(
    pcap_offline_filter: cython.size_t,
    program: cython.size_t,
    data: Bytes,
    index: FrameIndex,
    matches: WritableBytes,
) -> None:
    """Sets `matches` to whether the compiled filter accepts each frame."""
    accepts: OfflineFilter = cython.cast(OfflineFilter, pcap_offline_filter)
    header = cython.declare(PcapHeader)
    payload: Payload
    number: cython.Py_ssize_t
    for number in range(len(index)):
        start: cython.Py_ssize_t = index[number].offset
        header.captured = index[number].captured
        header.wire = index[number].wire
        if start + header.captured > len(data):
            raise IndexError("a frame lies outside its batch")
        payload = cython.address(data[start]) if header.captured else cython.NULL
        verdict: cython.int = accepts(cython.cast(Opaque, program), cython.address(header), payload)
        matches[number] = verdict != 0
