"""The names of what is detected and of who detects it."""

from enum import StrEnum


class Kind(StrEnum):
    SCAN = "scan"
    FLOOD = "flood"
    REFLECTION = "reflection"
    SLOW_DOS = "slow_dos"
    BRUTE_FORCE = "brute_force"
    LATENCY = "latency"
    ANOMALY = "anomaly"


class Detector(StrEnum):
    EBF = "ebf"
    AE2 = "ae2"
    WIGNER = "wigner"
