"""Which flows go to a service that asks for a password.

Elsewhere, a slow guesser cannot be told from a device that polls its cloud. Nor can it in MQTT or
LDAP, whose refusal has the size of their consent.
"""

import cython
from cython.cimports.nad_agent._c import u32
from cython.cimports.nad_agent.decode._wire import TCP
from cython.cimports.nad_agent.flows._flow import FlowRef

# An SSH session has two banners such as "SSH-2.0-OpenSSH_9.2", then both ends' lists and keys.
SHORTEST_BANNER, LONGEST_BANNER = cython.declare(u32, 16), cython.declare(u32, 64)
LEAST_SSH_TURNS = cython.declare(u32, 8)
LEAST_SSH_SERVED, LEAST_SSH_SENT = cython.declare(u32, 1000), cython.declare(u32, 600)  # bytes


def is_login(flow: FlowRef, is_format_2: cython.bint) -> cython.bint:
    """Models before format 3 learned nothing of mail and Redis, nor of logins of one exchange."""
    port: u32 = _server_port(flow)
    if flow.ends.protocol != TCP:
        return False
    # FTP, SSH, Telnet, SMB, RDP, VNC and SQL databases.
    if port in (21, 22, 23, 445, 1433, 2222, 2323, 3306, 3389, 5432, 5900, 5901):
        return True
    return _opens_as_ssh(flow) or (not is_format_2 and (_is_mail(port) or port in (6379, 6380)))


def login_repeats(flow: FlowRef) -> u32:
    """The recurring replies of FTP or mail, which may take any number of tries on a connection."""
    port: u32 = _server_port(flow)
    takes_many: cython.bint = flow.ends.protocol == TCP and (port == 21 or _is_mail(port))
    return flow.dialogue.recurring_replies if takes_many else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _server_port(flow: FlowRef) -> u32:
    return flow.ends.source_port if flow.began_backward else flow.ends.destination_port


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_mail(port: u32) -> cython.bint:
    return port in (25, 110, 143, 465, 587, 993, 995)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _opens_as_ssh(flow: FlowRef) -> cython.bint:
    return (
        flow.turns >= LEAST_SSH_TURNS
        and SHORTEST_BANNER <= flow.row.forward.first_payload <= LONGEST_BANNER
        and SHORTEST_BANNER <= flow.row.backward.first_payload <= LONGEST_BANNER
        and flow.counted.bytes_in >= LEAST_SSH_SERVED
        and flow.counted.bytes_out >= LEAST_SSH_SENT
    )
