"""Password guessing: parallel tasks, each opening one connection after another."""

import heapq

from nad_training.lab.network import Network, Parties
from nad_training.lab.protocols import LOGINS, vary
from nad_training.lab.tcp import Connection, any_ending


def guess_passwords(net: Network, services: tuple[str, ...]) -> Parties:
    dice, (source, victim) = net.dice, net.pair()
    service = dice.choice(services)
    login = LOGINS[service]
    greeting, (*asking, secret, verdict) = vary(dice, login.greeting), vary(dice, login.attempt)
    farewell, ending = vary(dice, dice.pick((), (), (6, -14), (-40,), (36,))), any_ending(dice)
    attempts = dice.pick(1, dice.count(1, login.most_attempts), min(6, login.most_attempts))
    penalty = dice.pick(0, dice.log(0.005, 0.5), dice.uniform(1, 4))
    pause = dice.pick(dice.log(1e-4, 0.02), dice.log(0.02, 1))
    # Some protocols pad or hash the password, and Base64 leaves it few lengths.
    lengths = {"ssh": 1, "vnc": 1, "mysql": 1, "http_basic": 3}.get(service, 9)
    tasks = dice.pick(1, 4, 16, dice.count(1, 64))
    if not login.greeting or service == "https_form":
        # With no dialogue to give it away, a slow guesser looks just like an app that polls.
        tasks, penalty, pause = max(tasks, 4), min(penalty, 0.5), min(pause, 0.1)
        if net.stack(source).delay + net.stack(victim).delay < 0.005 and dice.chance(0.5):
            tasks, penalty, pause = dice.count(1, 4), 0, dice.log(1e-4, 0.01)
        elif dice.chance(0.5):  # as hydra does by default
            tasks, attempts, penalty, pause = 16, 1, 0, dice.uniform(0.05, 0.3)
    # Past a limit, such as sshd's MaxStartups, the server hangs up on some connections at once.
    turned_away = dice.pick(0, dice.random() / 2) if tasks > 10 else 0
    ready = sorted(dice.random() * dice.log(0.001, 1) for _ in range(tasks))
    for index in range(dice.pick(10_000, dice.count(25, 1000))):
        if index >= 25 and net.full:
            break
        connection = Connection(net, ready[0], source, victim, login.port)
        if not dice.chance(turned_away):
            connection.talk(greeting)
            for _ in range(attempts):
                connection.talk(asking).say(secret + dice.randrange(lengths))
                connection.say(verdict, penalty * dice.uniform(0.85, 1.15) or None)
            connection.talk(farewell)
        heapq.heapreplace(ready, connection.close(ending) + pause * dice.uniform(0.8, 1.2))
    return source, victim
