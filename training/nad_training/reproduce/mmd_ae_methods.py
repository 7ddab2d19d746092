"""The methods that the MMD-AE experiment compares."""

from enum import StrEnum

from nad_training.transfer.variants import Variant


class Control(StrEnum):
    """Methods that never see the target."""

    SOURCE_ONLY = "source-only-ae"
    """`pseudo-label-ae` without target rows: the same first weights and source batches."""
    NEIGHBOURS = "neighbours"
    """The rule that gives the pseudo-labels, used as the classifier."""
    FOREST = "random-forest"


Method = Variant | Control
METHODS: dict[str, Method] = {method.value: method for method in (*Variant, *Control)}
