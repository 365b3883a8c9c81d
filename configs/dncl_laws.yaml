# The second stage of the model that ships with srlab: half an hour on one core. Set init_from to dncl_science's run.
extends: dncl_science
init_from: shipped
seed: 1

model: {embedding: columns_and_curves}

data:
  batch_size: 128
  more_operators: [min, max, erf, sinh, cosh]
  generator: {name: corpus, share: 0.55, symformer: 0.15}
  noise: {name: mixed, level: 0.12}

optimizer: {learning_rate: 2.0e-3, warmup_steps: 50, decay_steps: 4300}

validation: {batches: 8, decoded: 2}
