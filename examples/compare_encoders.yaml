# The two models of docs/tutorial-researcher.md on Nguyen's one-variable problems, clean and noisy.
suites: [Nguyen]
max_variables: 1
ranges: dncl
noise: [0, 0.1]
seeds: 3
plugins: [examples/my_encoder.py]
methods:
  SetTransformer: {method: dncl, checkpoint: runs/base/last.ckpt}
  mine: {method: dncl, checkpoint: runs/mine/last.ckpt}
