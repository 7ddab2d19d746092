"""How much new behaviour each sort of device may show before it is reported.

The more often a device meets new peers in honest use, the longer a stranger has to last.
"""

from enum import Enum, auto
from typing import NamedTuple

from nad_agent import HOUR, MINUTE


class Role(Enum):
    FIXED = auto()  # a plug or a camera: a few peers, always the same
    VARIED = auto()  # a speaker or a hub: some new ones each week
    GENERAL = auto()  # a laptop, a phone or a television: new ones every day


# The peers that a device has used, or those that it took up in the last week, make it so.
VARIED_PEERS, VARIED_NEWCOMERS = 12, 4
GENERAL_PEERS, GENERAL_NEWCOMERS = 30, 12
# What a device took up this shortly before a spell may be the work of the same malware, so it
# counts for nothing, unless it is so many web sites that a person has sat down at the device.
SAME_CHANGE, BROWSED_SITES = 6 * HOUR, 20
WEB_PORTS = (80, 443, 8080, 8443)


class Standard(NamedTuple):
    """What a spell must show."""

    contacts: int
    span: int
    spread: float = float("inf")  # of its gaps: their median deviation, over their median


# A timer with a jitter of ±50% has a spread of 0.25, and wholly random times have one of 0.7.
STEADY, JITTERED = 0.35, 0.45
LASTING_HOURS = 6

# A spell is reported once it meets one standard of its list.
LASTING = Standard(1, LASTING_HOURS * HOUR)
SOON = (Standard(20, 24 * MINUTE, JITTERED), Standard(30, LASTING_HOURS * HOUR))
SOON_IF_STEADY = (Standard(20, 24 * MINUTE, STEADY),)
SOON_IF_REGULAR = (Standard(16, 20 * MINUTE, JITTERED), Standard(30, LASTING_HOURS * HOUR))
SOON_AT_ANY_RHYTHM = (Standard(16, 20 * MINUTE, JITTERED), Standard(22, 24 * MINUTE), LASTING)
AT_ONCE = (Standard(12, 14 * MINUTE, JITTERED), *SOON_AT_ANY_RHYTHM)
AFTER_HOURS = (Standard(24, 3 * HOUR, STEADY),)
AFTER_HALF_A_DAY = (Standard(24, 12 * HOUR, STEADY),)
LEAST_CONTACTS, LEAST_SPAN, _ = AT_ONCE[0]

# Here a contact is a wholly new peer. It takes `SWARM_FACTOR` times the most in any hour before.
BARE_SWARM, NAMED_SWARM = Standard(40, 15 * MINUTE), Standard(300, 3 * HOUR)
SWARM_FACTOR = 3

LEAST_UPLOAD = 20_000_000
LEAST_UPLOADS = {Role.FIXED: LEAST_UPLOAD, Role.VARIED: 50_000_000, Role.GENERAL: 500_000_000}
LEAST_STREAM = 500_000_000  # over UDP, by which a camera shows itself to its owner's phone
UPLOAD_FACTOR = 4  # times the most that the device has sent in an hour or in one go

LEAST_FIRMWARE = 500_000  # bytes fetched in an hour, by a device that seldom fetches a tenth of it
LARGEST_MALWARE = 4_000_000  # less than this, from a stranger, need not be firmware
AFTER_FIRMWARE = 2 * HOUR  # in which a new peer may have come with it
TELEMETRY_SECONDS = 600  # between contacts, at least, for one that came with a doubtful download
VIEWER_SECONDS = 15  # between the datagrams that keep a camera's path to a viewer open, at most
LEAST_STREAM_RATE = 4000  # bytes a second, of sound or video
OUTAGE_FAILURES = 3  # connections in a row that a familiar peer does not answer
MANY_DEVICES = 3  # that use a peer, for it to be no stranger
