# DN-CL for one variable, sized for a laptop: about 10 minutes on 2 cores.
method: dncl

model:
  d_model: 96
  encoder: {name: set_transformer, depth: 1, heads: 2, inducing_points: 8, slots: 8}
  decoder: {name: transformer, depth: 2, heads: 2, expansion: 2}

data:
  n_variables: 1
  batch_size: 64
  min_points: 6 # real tables can be this short
  max_points: 100
  generator: {name: symformer, one_sided: 0.3} # and are mostly positive
  noise: {name: gaussian, level: 0.1}
workers: 1

optimizer: {learning_rate: 2.0e-3, warmup_steps: 200, schedule: linear, decay_steps: 4500}

trainer:
  gradient_clip_val: 1.0
