"""libpcap, loaded when first needed, so that a replay without a filter runs without it."""

import ctypes
import weakref
from ctypes import c_char_p, c_int, c_uint, c_void_p
from functools import cache

from nad_agent.errors import NadError

ERROR_BUFFER_SIZE = 256

_SONAMES = ("libpcap.so.1", "libpcap.so.0.8")  # upstream's and Debian's
_UNKNOWN_NETMASK = 0xFFFFFFFF
_SIGNATURES = {
    "pcap_activate": (c_int, [c_void_p]),
    "pcap_close": (None, [c_void_p]),
    "pcap_compile": (c_int, [c_void_p, c_void_p, c_char_p, c_int, c_uint]),
    "pcap_create": (c_void_p, [c_char_p, c_char_p]),
    "pcap_datalink": (c_int, [c_void_p]),
    "pcap_freecode": (None, [c_void_p]),
    "pcap_get_selectable_fd": (c_int, [c_void_p]),
    "pcap_geterr": (c_char_p, [c_void_p]),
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


class _BpfProgram(ctypes.Structure):
    _fields_ = (("length", c_uint), ("instructions", c_void_p))


class Program:
    """A filter, compiled for one handle's link type."""

    def __init__(self, handle: int, expression: str) -> None:
        program = _BpfProgram()
        self.address = ctypes.addressof(program)
        text = expression.encode(errors="replace")
        if library().pcap_compile(handle, self.address, text, 1, _UNKNOWN_NETMASK):
            raise PcapError(last_error(handle))
        weakref.finalize(self, library().pcap_freecode, ctypes.byref(program))
