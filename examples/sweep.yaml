# wandb sweep --project srlab examples/sweep.yaml
# wandb agent ENTITY/srlab/SWEEP_ID
#
# Any config key can be a parameter. Each trial gets a new folder under runs/.
program: srlab
command: ["${env}", "${program}", fit, --config, dncl_univariate, wandb.mode=online, "${args_no_hyphens}"]
method: bayes
metric: {name: val_noisy_token_accuracy, goal: maximize}
parameters:
  optimizer.learning_rate: {distribution: log_uniform_values, min: 0.0003, max: 0.01}
  loss.contrastive_weight: {values: [0.0, 0.03, 0.1, 0.3]}
  loss.temperature: {values: [0.05, 0.1, 0.2]}
  data.noise.level: {values: [0.03, 0.1]}
