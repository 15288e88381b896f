# adamw.yaml with RMSprop.
model:
  architecture: lstm
  width: 128
  layers: 3
train:
  max_steps: 1000
  batch_size: 16
  optimizer: rmsprop
  learning_rate: 0.005
  weight_decay: 0  # Only AdamW keeps it apart from the gradient.
  checkpoint_steps: 250
