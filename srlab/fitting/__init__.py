"""From candidate formulas to a result: constants, their errors, description length and the front."""
