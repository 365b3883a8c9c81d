# HESL: DSR with hierarchical entropy and the soft length prior.
extends: nrsr/paper

gate: {enabled: false}
ppo: {updates: 1, path_entropy: 0}
