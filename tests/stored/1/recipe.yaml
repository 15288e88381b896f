model:
  decoder_layers: 1
  encoder_layers: 1
  feed_forward: 16
  heads: 2
  width: 16
prepare: null
train:
  batch_size: 4
  max_steps: 30
  precision: fp32
