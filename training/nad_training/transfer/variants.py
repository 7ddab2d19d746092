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
    PSEUDO_LABEL_AE = "pseudo-label-ae"
    """One set of weights, which also learns the target's pseudo-labels. It has no MMD."""

    @property
    def autoencoders(self) -> int:
        return 2 if self in (Variant.SKL_AE, Variant.SMD_AE, Variant.MMD_AE) else 1

    @property
    def is_from_paper(self) -> bool:
        return self not in (Variant.MMD_AE_TIED, Variant.PSEUDO_LABEL_AE)
