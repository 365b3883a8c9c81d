# DN-CL's one-variable model (Table B1), for 4 GPUs.
# Where the paper is silent, the values are SymFormer's, on which it builds.
method: dncl

model:
  d_model: 384
  embedding: raw
  projection_size: 128
  encoder: {name: set_transformer, depth: 4, heads: 12, inducing_points: 64, slots: 32, expansion: 4, dropout: 0.1}
  decoder: {name: transformer, depth: 4, heads: 12, expansion: 4, dropout: 0.1}

data:
  n_variables: 1
  batch_size: 256 # on each GPU
  min_points: 100
  max_points: 100
  max_length: 50
  generator: {name: symformer, max_operators: 10, expand: true}
  noise: {name: gaussian, level: 0.1}
workers: 6

loss: {label_smoothing: 0.1, contrastive_weight: 0.1}

optimizer:
  learning_rate: 1.61e-4
  betas: [0.9, 0.999]
  weight_decay: 0.0
  warmup_steps: 4000
  schedule: inverse_root

# An epoch is 5,000,000 formulas, or 4,883 steps. The paper stops at 300, or when the training loss has converged.
early_stopping: {window: 4883, patience: 10}

# Validation decodes with a narrow beam. Table B1's 32 is the default of `srlab solve`.
validation:
  batches: 16
  batch_size: ${data.batch_size}

trainer:
  devices: 4
  max_steps: 1464900
  val_check_interval: 4883
  log_every_n_steps: 100
