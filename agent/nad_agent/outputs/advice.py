"""What to do about an alert."""

from nad_agent.incidents.alert import Alert, Direction, Severity
from nad_agent.kinds import Kind

_FROM_INSIDE = {
    Kind.SCAN: "Find the device at {src}. If it is your own scanner, add it to `allow`; "
    "if not, take it off the network and check it for malware.",
    Kind.FLOOD: "Find the device at {src} and take it off the network; it may be part of a botnet.",
    Kind.REFLECTION: "Check whether {src} answers requests from anyone, and restrict that service.",
    Kind.SLOW_DOS: "Find the device at {src}, and limit connections per client on {dest}.",
    Kind.BRUTE_FORCE: "Look in the log of {dest} for a login from {src} that succeeded. "
    "Check {src} for malware or an outdated saved password.",
}
_FROM_OUTSIDE = {
    Kind.SCAN: "Check that only the ports you mean to offer are open on {dest}.",
    Kind.FLOOD: "Rate-limit this traffic to {dest} at the firewall. "
    "If the uplink is full, ask your provider to filter it.",
    Kind.REFLECTION: "Drop these unrequested replies by source port, at the firewall or your "
    "provider. The senders are probably innocent.",
    Kind.SLOW_DOS: "Block {src}. On {dest}, shorten request timeouts and limit connections "
    "per client.",
    Kind.BRUTE_FORCE: "Look in the log of {dest} for a login from {src} that succeeded. "
    "Block {src}, and prefer keys or a VPN to passwords.",
}
_LATENCY = "Check the load on {dest} and the route to it. This need not be an attack."
_OTHER = "Look at the packets with the filter. If this traffic is expected, add it to `allow`."


def next_step(alert: Alert) -> str:
    if alert.severity is Severity.INFO:
        return "Check that this arrived wherever you send alerts."
    inside = alert.direction in (Direction.INTERNAL, Direction.OUTBOUND)
    advice = (_FROM_INSIDE if inside else _FROM_OUTSIDE).get(alert.kind, _OTHER)
    if alert.kind is Kind.LATENCY:
        advice = _LATENCY
    return advice.format(src=alert.src_ip, dest=alert.dest_ip)
