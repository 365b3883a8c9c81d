# The paper's Table 8 as printed. Its code has ten times this rate, and a step weight of 0.03.
extends: nrsr/paper

ppo: {learning_rate: 5e-5, step_entropy: 0.05}
