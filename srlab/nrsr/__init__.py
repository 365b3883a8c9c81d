"""NRSR: a gate that screens out irrelevant columns, then a policy that learns to write the formula."""


def verdict(gate: float, cut: float, kept: bool) -> str:
    """What became of a column at the gate, in words."""
    if kept:
        return "kept" if gate > cut else "kept, though under the cut"
    return "masked" if gate else "masked: constant or a copy"
