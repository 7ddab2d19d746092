"""Finds data carried in DNS or ICMP, and runs of made-up domains, with no history.

A *track* is what is kept of one client and one domain or peer. Its *signs* count what is odd about
it, and its *strength* is how near they are to an incident, which takes 1.
"""
