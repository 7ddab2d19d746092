"""Dialogues with login services, as they go when the password is wrong and when it is right."""

from nad_training.lab.network import Network
from nad_training.lab.protocols import LOGINS, Messages, vary
from nad_training.lab.recorded import PROTOCOLS, RECORDED

REMOTE_LOGINS = ("ssh", "ssh", "ssh", "rdp", "smb", "ftp", "telnet", "vnc", "mysql")
PERSISTENT_LOGINS = ("ftp", "ftp", "pop3", "smtp", "imap")
# Some protocols pad or hash the password, and Base64 leaves it few lengths.
_PASSWORD_LENGTHS = {"ssh": 1, "vnc": 1, "mysql": 1, "rdp": 1, "smb": 1, "http_basic": 3}
_CERTIFICATE = -1000  # a longer message of a greeting holds one


class Dialect:
    """How one client program and one server talk. `greeting` leads up to the first `attempt`."""

    def __init__(self, net: Network, service: str) -> None:
        self._dice, self.service, net.protocol = net.dice, service, service
        self.pause = 0.0  # that the server is known to make before it refuses
        self._success: Messages = ()
        if service in PROTOCOLS and (service not in LOGINS or net.dice.chance(0.7)):
            self._speak_as_recorded()
        else:
            self._speak_as_sketched()
        # With no pause either, only its port tells a short dialogue from a gadget's report.
        is_telling = self.pause or service not in ("redis", "postgres")
        self.port = self.usual_port
        if is_telling and net.dice.chance(0.15):
            self.port = net.dice.randrange(1025, 30_000)

    def _speak_as_recorded(self) -> None:
        dice = self._dice
        recorded = dice.choice([each for each in RECORDED if each.protocol == self.service])
        self.usual_port, self.pause = recorded.port, recorded.pause
        self.most_attempts = 6 if recorded.pause or self.service == "redis" else 1
        self.password_lengths = 9 if recorded.shows_length else 1
        chain = dice.log(1, 4)  # the recorded servers had one short certificate
        greeting = [round(n * chain) if n < _CERTIFICATE else n for n in recorded.greeting]
        self.greeting = vary(dice, tuple(greeting))
        self.attempt, self._success = vary(dice, recorded.attempt), vary(dice, recorded.success)
        self.farewell = vary(dice, dice.pick(recorded.farewell, recorded.farewell, ()))

    def _speak_as_sketched(self) -> None:
        dice, service, login = self._dice, self.service, LOGINS[self.service]
        self.usual_port, self.password_lengths = login.port, _PASSWORD_LENGTHS.get(service, 9)
        self.most_attempts = login.most_attempts
        self.greeting, self.attempt = vary(dice, login.greeting), vary(dice, login.attempt)
        self.farewell = vary(dice, dice.pick((), (), (6, -14), (-40,), (36,), (124,)))
        if service == "ssh":
            self._speak_ssh()
        elif service == "telnet" and dice.chance(0.7):
            self._speak_telnet()
        elif service == "smb" and dice.chance(0.5):  # starts at SMB 1, and moves up
            self.greeting = (*vary(dice, (73, -200)), *self.greeting)
        elif service == "mysql" and dice.chance(0.6):  # another way to authenticate
            self.attempt = vary(dice, (120, -48, 24, -78))

    def success(self) -> Messages:
        """All that follows the greeting in a job that logs in, does a little and leaves."""
        dice, (*asking, verdict) = self._dice, self.attempt
        if self.service == "ssh":
            return self._ssh_job(verdict, self._ssh_command())
        if self._success:
            more = (dice.count(10, 300), -dice.count(5, 3000)) * dice.pick(0, 0, dice.count(1, 8))
            return (*asking, self._success[0], *more, *self._success[1:])
        if self.service == "mysql" and dice.chance(0.3):  # a health check
            return (*asking, -11, 5, -11, 5)
        smallest, largest = (
            (6, 90) if self.service in ("ftp", "pop3", "smtp", "telnet") else (40, 900)
        )
        work: list[int] = []
        for _ in range(dice.randint(1 if self.service == "mysql" else 3, 12)):
            work += dice.count(smallest, largest), -dice.count(2 * smallest, 3 * largest)
        welcome = -11 if self.service == "mysql" else round(verdict * dice.log(0.7, 3))
        return (*asking, welcome, *work, *self.farewell)

    def file_copy(self) -> Messages:
        """As `success`, by SFTP, which acknowledges each step with a message of one size."""
        dice = self._dice
        status, handle = -dice.pick(68, dice.randint(52, 84)), -dice.randint(44, 60)
        looking = (dice.randint(60, 100), -dice.randint(68, 92)) * dice.randint(1, 3)
        size = dice.count(100, 40_000)
        transfer = dice.pick((size, status), (size, status), (68, -size, 68, status))
        closing = (dice.randint(52, 76), status) * dice.randint(1, 3)
        work = (44, -dice.randint(150, 400), *looking, 84, handle, *transfer, *closing, 36)
        return self._ssh_job(self.attempt[-1], work)

    def _speak_telnet(self) -> None:
        """Options go back and forth three bytes at a time, and the name is echoed (RFC 857)."""
        dice, haggling = self._dice, list[int]()
        for _ in range(dice.randint(1, 4)):
            options = dice.randint(1, 8)
            haggling += -3 * options, *dice.pick((3 * options,), (3,) * options)
        self.greeting = (*haggling, -dice.count(7, 120))
        name, line_end = dice.randint(4, 8), dice.pick((), (2, -2))
        echo = dice.pick((), (-name,), (-name,))
        refusal = -dice.randint(17, 45)
        self.attempt = (name, *echo, *line_end, -10, dice.randint(4, 8), refusal)
        # A bot types its first commands whatever the answer was.
        commands = (dice.randint(3, 20), -dice.count(2, 30)) * dice.randint(1, 4)
        self.farewell = dice.pick((), (), commands)

    def _speak_ssh(self) -> None:
        dice = self._dice
        ours, theirs = dice.randint(18, 45), -dice.randint(20, 45)
        offer, choice = dice.randint(400, 1600), -dice.randint(700, 1150)
        exchange = dice.pick(
            (48, -dice.randint(200, 1100)),
            (1208, -dice.randint(1300, 1700)),
            (24, -280, 272, -848),
            (dice.pick(144, 272), -dice.randint(700, 1100)),
        )
        service, refusal = dice.pick(44, 44, 52, 56, 64), -dice.pick(36, 44, 52, 52, 68, 76, 84)
        asking = (dice.randint(60, 84), refusal - dice.pick(0, 0, 0, dice.count(40, 900)))
        self.greeting = (
            *dice.pick((ours, theirs), (ours, theirs), (theirs, ours)),
            *dice.pick((offer, choice), (choice, offer)),
            *exchange,
            16,
            *dice.pick((service, -service), (service, -service), (service, -service), ()),
            *dice.pick(asking, asking, asking, ()),
            *dice.pick((), (), (), (92, refusal)),  # a method that the server does not allow
        )
        secret = dice.pick(84, 96, 148, 140, dice.randint(80, 650))  # a password or a key
        prompt = dice.pick((), (), (), (), (92, -dice.randint(52, 84)))  # keyboard-interactive
        self.attempt = (*prompt, secret, refusal)
        self.farewell = dice.pick((), (), (), (dice.randint(36, 64),), (refusal - 32,))

    def _ssh_command(self) -> Messages:
        dice = self._dice
        work: list[int] = []
        for _ in range(dice.pick(0, 0, dice.count(1, 12))):  # as git or rsync do
            work += dice.count(36, dice.pick(120, 2000, 30_000)), -dice.count(36, 2000)
        return (*work, *dice.pick((), (), (36,)), *dice.pick((), (-dice.count(40, 3000),)))

    def _ssh_job(self, refusal: int, work: Messages) -> Messages:
        dice = self._dice
        offer, signed = dice.pick((140, 300), (500, 900), (630, 1170))
        proof = dice.pick((offer, 40 - offer, signed), (signed,), self.attempt[:-1])
        other_keys = (offer, refusal) * dice.pick(0, 0, 0, 1, 3)
        confirmed = -dice.pick(44, 440, dice.count(200, 900))
        channel = (112, confirmed, dice.count(52, 900), -dice.pick(72, 72, 108))
        leaving = dice.pick((36, 60), (36, 60), (36,), (36, -36, 60))
        status = -dice.pick(dice.randint(88, 176), dice.randint(36, 176))
        return (*other_keys, *proof, -dice.pick(28, 28, 36), *channel, *work, status, *leaving)
