# The paper's architecture and data, small enough that its ablation's six runs take a quarter of an hour on one core.
extends: dncl_bivariate.yaml

model: {d_model: 64}

data:
  min_points: 30
  max_points: 100
  generator: {name: symformer, one_sided: 0.0}
workers: 0

optimizer: {name: muon, learning_rate: 4.0e-3, warmup_steps: 50, decay_steps: 1200}

trainer: {limit_val_batches: 0}
