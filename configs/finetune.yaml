# Teaching a model your own collection with --from: short and gentle, keeping the best of many checkpoints.
prepare:
  half_pairs: true
  reverse_pairs: true
  validation_share: 0.1
train:
  epochs: 4
  batch_size: 16
  learning_rate: 0.0005
  checkpoint_steps: 25
