"""The methods that can be trained, and how they differ."""

from enum import StrEnum


class Variant(StrEnum):
    AE = "ae"
    """AE1 alone. It never sees the target."""
    SKL_AE = "skl-ae"
    """Symmetric KL divergence between the two bottlenecks."""
    SMD_AE = "smd-ae"
    """MMD between the two bottlenecks."""
    MMD_AE = "mmd-ae"
    """MMD at every encoder layer: the paper's model."""
    MMD_AE_TIED = "mmd-ae-tied"
    """MMD at every encoder layer, with one set of weights for AE1 and AE2.

    With separate weights, nothing tells AE2 which of its units stands for which class.
    """

    @property
    def autoencoders(self) -> int:
        return 1 if self in (Variant.AE, Variant.MMD_AE_TIED) else 2
