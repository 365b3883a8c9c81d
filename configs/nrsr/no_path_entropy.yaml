# The paper's "No MPE".
extends: nrsr/paper

ppo: {path_entropy: 0}
