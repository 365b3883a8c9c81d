"""How probable a fitted formula is: likelihoods, the prior, constraints and the score."""
