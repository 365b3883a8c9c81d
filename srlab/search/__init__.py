"""The combined solver's stages: column screening, direct fits and local search. None needs torch."""
