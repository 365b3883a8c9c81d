# Deep symbolic regression as first released: plain entropy, no soft priors, at most 30 tokens.
extends: nrsr/paper

gate: {enabled: false}
formulas: {max_length: 30, priors: [inverse, trig]}
ppo: {updates: 1, path_entropy: 0, step_entropy: 0.005, step_entropy_decay: 1}
