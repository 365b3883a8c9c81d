# The shipped model, fine-tuned on a field's formulas in under ten minutes on one core. Set data.generator.path.
extends: dncl_science
init_from: shipped

data:
  batch_size: 64
  min_points: 50
  generator:
    name: file
    path: examples/my_laws.csv
    constants: 2
    cross: 0.85
    share: 0.85
    mix: {name: science, decades: 0, symformer: 0.2}
  noise: {name: varied, level: 0.05}

optimizer: {learning_rate: 2.0e-3, warmup_steps: 30, decay_steps: 1800}

validation: {noise: {name: gaussian, level: 0.01}, batches: 2, decoded: 2}
