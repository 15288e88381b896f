# One layer, as wide as gives it the parameters of the three in adamw.yaml.
model:
  architecture: lstm
  width: 208
  layers: 1
train:
  max_steps: 1000
  batch_size: 16
  optimizer: adamw
  learning_rate: 0.005
  weight_decay: 0  # Only AdamW keeps it apart from the gradient.
  checkpoint_steps: 250
