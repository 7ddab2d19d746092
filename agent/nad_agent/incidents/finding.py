"""What a detector flags."""

from typing import Generic, NamedTuple, TypeVar

from nad_agent.kinds import Kind

Details = TypeVar("Details")


class Finding(NamedTuple, Generic[Details]):
    """It names enough for the allow-list. Addresses are 16 bytes, as the meter keeps them."""

    time: int  # on the steady clock
    kind: Kind
    source: bytes
    destination: bytes
    port: int  # of the destination; 0 if none
    source_mac: int  # 0 if unknown
    details: Details  # for its own detector's grouping
    domains: tuple[str, ...] = ()
