# The first stage of the model that ships with srlab: up to six columns, in under two hours on one core.
method: dncl

model:
  d_model: 112
  embedding: columns
  encoder: {name: self_attention, depth: 2, heads: 2}
  decoder: {name: transformer, depth: 3, heads: 2, expansion: 2}

data:
  n_variables: 6
  batch_size: 160
  min_points: 8
  max_points: 200
  points_scale: linear
  max_length: 36
  generator: {name: science, decades: 0, symformer: 0.2} # the solver brings every table into reduced units
  noise: {name: varied, level: 0.2}

loss: {label_smoothing: 0}

optimizer: {name: muon, learning_rate: 3.0e-3, weight_decay: 0.05, warmup_steps: 100, schedule: linear, decay_steps: 8500}

validation: {noise: {name: gaussian, level: 0.03}, batches: 16}

trainer:
  gradient_clip_val: 1.0
