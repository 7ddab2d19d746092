"""A steady clock made of packet times, which step whenever the capturing machine's is set."""

import cython
from cython.cimports.nad_agent._c import SECOND, i64

# Time that falls further back than this, or leaps further on, means that a clock was set.
LONGEST_REORDERING = cython.declare(i64, 10 * SECOND)
LONGEST_SILENCE = cython.declare(i64, 2 * 86400 * cython.cast(i64, SECOND))
_NEAR_OVERFLOW = cython.declare(i64, 1 << 61)


class Clock:
    """`now` starts at 0 and never falls. Adding `epoch` gives packet time."""

    def __init__(self) -> None:
        self.now = self.epoch = self.steps = self.former_epoch = 0
        self.frames_since = self.frames_until = 0
        self.former_until = -1
        self.is_set = False

    def is_near(self, packet_time: i64) -> cython.bint:
        """The usual case, which cannot be a step."""
        return self.is_set and _is_slight(packet_time - self.epoch - self.now)

    def is_leap(self, packet_time: i64) -> cython.bint:
        """Far ahead, as after a silence. Only what follows can tell it from a stray timestamp."""
        lead: i64 = packet_time - self.epoch - self.now
        return self.is_set and lead > LONGEST_REORDERING and not self.is_return(packet_time)

    def disproves(self, later_time: i64, leap_time: i64) -> cython.bint:
        """Whether a time that came after a leap is back on this clock."""
        earliest: i64 = self.epoch + self.now - LONGEST_REORDERING
        return earliest <= later_time < leap_time - LONGEST_REORDERING

    def is_step(self, packet_time: i64) -> cython.bint:
        return self.is_return(packet_time) or not self.is_plausible(
            packet_time - self.epoch - self.now
        )

    def silence_before(self, packet_time: i64) -> i64:
        """How long a step lasted. A leap forward ends all that is open; other steps are instant."""
        if self.is_return(packet_time) or packet_time - self.epoch < self.now:
            return 0
        return self.longest_silence()

    def step(self, packet_time: i64) -> cython.void:
        epoch: i64 = self.former_epoch if self.is_return(packet_time) else packet_time - self.now
        self.former_epoch, self.epoch = self.epoch, epoch
        self.former_until = self.now + LONGEST_REORDERING
        self.steps += 1

    def is_return(self, packet_time: i64) -> cython.bint:
        """To the time just left: after a stray timestamp, or between two interleaved clocks."""
        if self.now > self.former_until:
            return False
        lead: i64 = packet_time - self.epoch - self.now
        former_lead: i64 = packet_time - self.former_epoch - self.now
        if self.is_plausible(lead):
            return _is_slight(former_lead) and not _is_slight(lead)
        return self.is_plausible(former_lead)

    def is_plausible(self, lead: i64) -> cython.bint:
        return -LONGEST_REORDERING <= lead <= self.longest_silence()

    def longest_silence(self) -> i64:
        # Millions of leaps, as in a damaged file, must not overflow the clock.
        return LONGEST_SILENCE if self.now < _NEAR_OVERFLOW else LONGEST_REORDERING


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _is_slight(lead: i64) -> cython.bint:
    return -LONGEST_REORDERING <= lead <= LONGEST_REORDERING  # `abs` would make a Python object
