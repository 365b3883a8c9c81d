# The last stage of the model that ships with srlab: 50 minutes on two cores, with trainer.devices=2.
extends: dncl_science
init_from: shipped
seed: 4

model: {embedding: columns_and_curves}

data:
  batch_size: 128
  min_points: 16
  max_points: 500
  points_scale: log
  more_operators: [min, max, erf, sinh, cosh]
  generator: {name: corpus, share: 0.42, composed: 0.5, superposed: 0.1, waves: 0.1, symformer: 0.15}
  noise: {name: mixed, level: 0.12}

optimizer: {learning_rate: 1.5e-3, warmup_steps: 50, decay_steps: 6000}

validation: {batches: 8, decoded: 2}
