# adamw.yaml with plain gradient descent.
model:
  architecture: lstm
  width: 128
  layers: 3
train:
  max_steps: 1000
  batch_size: 16
  optimizer: sgd
  learning_rate: 1.0
  weight_decay: 0  # Only AdamW keeps it apart from the gradient.
  checkpoint_steps: 250
