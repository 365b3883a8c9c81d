"""NRSR: a gate that screens out irrelevant columns, then a policy that learns to write the formula."""
