# The paper's "No PPO". With one update on each batch, PPO's gradient is the plain policy gradient.
extends: nrsr/paper

ppo: {updates: 1}
