# DN-CL's two-variable model (Table B1), for 4 GPUs.
extends: dncl_univariate.yaml

data:
  n_variables: 2
  batch_size: 128 # on each GPU
  min_points: 200
  max_points: 200

# An epoch is 10,000,000 formulas, or 19,532 steps.
early_stopping: {window: 19532}

trainer:
  max_steps: 5859600
  val_check_interval: 19532
