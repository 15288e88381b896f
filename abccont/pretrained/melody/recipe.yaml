# Dataset 157a21f8069ebe40832faa0e4bc0d61c, from new weights, in format 2
version: 1
prepare:
  textures:
  - written
  max_voices: 8
  stride_bars: 8
  half_pairs: true
  reverse_pairs: true
  max_silent_bars: 1
  likeness_measure: notes
  min_distance: 0.12
  max_equal_bar_pairs: 12
  validation_share: 0.05
  test_share: 0.12
  vocabulary_size: 700
  bpe_trainer: auto
  seed: 0
model:
  architecture: mbart
  width: 128
  heads: 4
  feed_forward: 512
  encoder_layers: 2
  decoder_layers: 4
  dropout: 0.1
  echoes: true
  max_prompt_tokens: 512
  layers: 2
  activation: relu
  text_vocabulary_size: 3000
train:
  epochs: 10.0
  max_steps: null
  cpu_minutes: 20.0
  batch_size: 32
  accumulation: 1
  optimizer: muon
  learning_rate: 0.004
  warmup_share: 0.04
  weight_decay: 0.1
  max_gradient_norm: 1.0
  precision: auto
  max_target_tokens: 512
  short_prompt_share: 0.05
  source_balance: 0.0
  shifted_share: 0.6
  unlikelihood: 0.0
  checkpoint_steps: 1000
  max_validation_pairs: 1000
  seed: 0
generate:
  search: null
  beams: 16
  temperature: null
