"""Classic BPF programs: compiled by libpcap, then moved and joined."""

import os
import struct
from collections.abc import Sequence
from ctypes import create_string_buffer

from nad_agent.capture import libpcap
from nad_agent.capture.libpcap import Instruction, Instructions

ETHERNET = 1
# The bytes that a switch's tag adds to an Ethernet header, by link type. libpcap knows no more
# of these link types than their names.
SWITCH_TAG_BYTES = {281: 4, 282: 4, 284: 4, 285: 8}
_TAG_COMES_FIRST = 282

_RETURN, _JUMP, _JUMP_IF_GREATER, _LOAD_LENGTH = 0x06, 0x05, 0x25, 0x80
_PACKET_LOADS = {0x20, 0x28, 0x30, 0x40, 0x48, 0x50, 0xB1}
_KERNEL_DATA = 0xFFE00000  # loads from here on read what Linux knows about the frame


def compile_for_link(expression: str, link: int) -> Instructions:
    """Compiles for an empty capture file, not a dead handle.

    Only then does libpcap map the LINKTYPE number to this system's DLT number, and accept every
    system's value for IPv6 in loopback headers.
    """
    pcap = libpcap.library()
    problem = create_string_buffer(libpcap.ERROR_BUFFER_SIZE)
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
        return libpcap.compile_filter(handle, expression)
    finally:
        pcap.pcap_close(handle)


def compile_past_switch_tag(expression: str, link: int) -> Instructions:
    """Like `compile_for_link`, but a switch's frames are read as the Ethernet that they are."""
    if link not in SWITCH_TAG_BYTES:
        return compile_for_link(expression, link)
    tag_at = 0 if link == _TAG_COMES_FIRST else 12
    return past_tag(compile_for_link(expression, ETHERNET), tag_at, SWITCH_TAG_BYTES[link])


def past_tag(program: Instructions, tag_at: int, size: int) -> Instructions:
    """The program for frames that have `size` more bytes at `tag_at`."""
    return [
        step._replace(operand=step.operand + size)
        if step.code in _PACKET_LOADS and tag_at <= step.operand < _KERNEL_DATA
        else step
        for step in program
    ]


def with_snap_lengths(
    program: Instructions, short: int, long: int, long_frames: Sequence[Instructions]
) -> Instructions:
    """Keeps `long` bytes of an accepted frame that any of `long_frames` matches, else `short`."""
    # A load past a frame's end would drop it, so frames that are whole anyway skip the tests.
    joined = [
        *_with_ends(program, accept=None, reject=0),
        Instruction(_LOAD_LENGTH),
        Instruction(_JUMP_IF_GREATER, if_true=1, operand=short // 2),
        Instruction(_RETURN, operand=short),
    ]
    for test in long_frames:
        joined += _with_ends(test, accept=long, reject=None)
    return [*joined, Instruction(_RETURN, operand=short)]


def _with_ends(program: Instructions, accept: int | None, reject: int | None) -> Instructions:
    """The program, returning these lengths. With None it goes on to whatever follows it."""
    steps = list(program)
    for number, step in enumerate(program):
        if step.code == _RETURN:
            length = accept if step.operand else reject
            onward = Instruction(_JUMP, operand=len(program) - number - 1)
            steps[number] = onward if length is None else Instruction(_RETURN, operand=length)
    return steps
