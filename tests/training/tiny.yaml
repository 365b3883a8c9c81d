method: dncl
model:
  d_model: 16
  projection_size: 8
  encoder: {name: set_transformer, depth: 1, heads: 2, inducing_points: 4, slots: 2, dropout: 0.1}
  decoder: {name: transformer, depth: 1, heads: 2, expansion: 2, dropout: 0.1}
data: {batch_size: 6, min_points: 8, max_points: 16, max_length: 12}
optimizer: {learning_rate: 0.01, warmup_steps: 3, decay_steps: 20}
validation: {batches: 2, batch_size: 6, decoded: 2, beam_width: 2}
trainer: {accelerator: cpu, max_steps: 4, log_every_n_steps: 1, gradient_clip_val: 1.0}
