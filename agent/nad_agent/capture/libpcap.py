"""libpcap, loaded when first needed, so that a replay without a filter runs without it."""

import ctypes
import struct
from ctypes import c_char_p, c_int, c_uint, c_void_p
from functools import cache
from typing import NamedTuple

from nad_agent.errors import NadError

ERROR_BUFFER_SIZE = 256

_SONAMES = ("libpcap.so.1", "libpcap.so.0.8")  # upstream's and Debian's
_UNKNOWN_NETMASK = 0xFFFFFFFF
_INSTRUCTION = struct.Struct("HBBI")
_SIGNATURES = {
    "pcap_activate": (c_int, [c_void_p]),
    "pcap_close": (None, [c_void_p]),
    "pcap_compile": (c_int, [c_void_p, c_void_p, c_char_p, c_int, c_uint]),
    "pcap_create": (c_void_p, [c_char_p, c_char_p]),
    "pcap_datalink": (c_int, [c_void_p]),
    "pcap_datalink_val_to_description": (c_char_p, [c_int]),
    "pcap_freecode": (None, [c_void_p]),
    "pcap_get_selectable_fd": (c_int, [c_void_p]),
    "pcap_geterr": (c_char_p, [c_void_p]),
    "pcap_open_dead": (c_void_p, [c_int, c_int]),
    "pcap_open_offline": (c_void_p, [c_char_p, c_char_p]),
    "pcap_set_buffer_size": (c_int, [c_void_p, c_int]),
    "pcap_set_promisc": (c_int, [c_void_p, c_int]),
    "pcap_set_snaplen": (c_int, [c_void_p, c_int]),
    "pcap_set_timeout": (c_int, [c_void_p, c_int]),
    "pcap_setfilter": (c_int, [c_void_p, c_void_p]),
    "pcap_setnonblock": (c_int, [c_void_p, c_int, c_char_p]),
    "pcap_stats": (c_int, [c_void_p, c_void_p]),
    "pcap_statustostr": (c_char_p, [c_int]),
}


class PcapError(Exception):
    """In libpcap's words."""


@cache
def library() -> ctypes.CDLL:
    for soname in _SONAMES:
        try:
            pcap = ctypes.CDLL(soname)
        except OSError:
            continue
        for name, (result, arguments) in _SIGNATURES.items():
            function = getattr(pcap, name)
            function.restype, function.argtypes = result, arguments
        return pcap
    raise NadError(
        "live capture and --filter need libpcap; install it with "
        "`apt install libpcap0.8` or `dnf install libpcap`"
    )


def address_of(function: str) -> int:
    return ctypes.cast(getattr(library(), function), c_void_p).value or 0


def last_error(handle: int) -> str:
    return str(library().pcap_geterr(handle).decode(errors="replace"))


def link_name(link: int) -> str:
    """Of one of this system's DLT numbers."""
    name = library().pcap_datalink_val_to_description(link)
    return f"{name.decode()} ({link})" if name else str(link)


class Instruction(NamedTuple):
    code: int
    if_true: int = 0  # instructions to skip
    if_false: int = 0
    operand: int = 0


Instructions = list[Instruction]


class _BpfProgram(ctypes.Structure):
    _fields_ = (("length", c_uint), ("instructions", c_void_p))


def compile_filter(handle: int, expression: str) -> Instructions:
    """For the handle's link type."""
    program = _BpfProgram()
    text = expression.encode(errors="replace")
    if library().pcap_compile(handle, ctypes.byref(program), text, 1, _UNKNOWN_NETMASK):
        raise PcapError(last_error(handle))
    code = ctypes.string_at(program.instructions, program.length * _INSTRUCTION.size)
    library().pcap_freecode(ctypes.byref(program))
    return list(map(Instruction._make, _INSTRUCTION.iter_unpack(code)))


class Program:
    """Instructions in the form that libpcap runs. `address` is valid while this object lives."""

    def __init__(self, instructions: Instructions) -> None:
        code = b"".join(_INSTRUCTION.pack(*step) for step in instructions)
        self._code = ctypes.create_string_buffer(code)
        self._program = _BpfProgram(len(instructions), ctypes.addressof(self._code))
        self.address = ctypes.addressof(self._program)
