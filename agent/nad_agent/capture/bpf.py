"""tcpdump's filters, for frames from files."""

import ctypes
import os
import struct

import numpy as np

from nad_agent.capture import libpcap, pcap_loops
from nad_agent.capture.frames import Frames
from nad_agent.errors import UsageError

# Ethernet, Linux cooked v2, 802.11 with radiotap and PPP: between them they know every keyword.
_TRIAL_LINKS = (1, 276, 127, 9)


class FrameFilter:
    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._programs: dict[int, libpcap.Program] = {}
        problems = []
        for link in _TRIAL_LINKS:
            try:
                self._programs[link] = _compile(expression, link)
                return
            except libpcap.PcapError as error:
                problems.append(error)
        raise UsageError(f"filter {expression!r}: {problems[0]}; see `man pcap-filter`")

    def apply(self, frames: Frames) -> Frames:
        """The frames that match, in their order."""
        links = frames.index["link"]
        keep = np.empty(len(links), bool)
        for link in np.flatnonzero(np.bincount(links)).tolist():
            chosen = links == link
            index = frames.index[chosen]
            matches = np.empty(len(index), np.uint8)
            accepts = libpcap.address_of("pcap_offline_filter")
            pcap_loops.match(accepts, self._program(link).address, frames.data, index, matches)
            keep[chosen] = matches
        return frames._replace(index=frames.index[keep])

    def _program(self, link: int) -> libpcap.Program:
        if link not in self._programs:
            try:
                self._programs[link] = _compile(self._expression, link)
            except libpcap.PcapError as error:
                raise UsageError(
                    f"filter {self._expression!r} does not suit link type {link}: {error}"
                ) from None
        return self._programs[link]


def _compile(expression: str, link: int) -> libpcap.Program:
    """Compiles for an empty capture file, not a dead handle.

    Only then does libpcap map the LINKTYPE number to this system's DLT number, and accept every
    system's value for IPv6 in loopback headers.
    """
    pcap = libpcap.library()
    problem = ctypes.create_string_buffer(libpcap.ERROR_BUFFER_SIZE)
    reader, writer = os.pipe()
    try:
        os.write(writer, struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, link))
        handle = pcap.pcap_open_offline(b"/dev/fd/%d" % reader, problem)
    finally:
        os.close(reader)
        os.close(writer)
    if not handle:
        raise libpcap.PcapError(problem.value.decode(errors="replace"))
    try:
        return libpcap.Program(handle, expression)
    finally:
        pcap.pcap_close(handle)
