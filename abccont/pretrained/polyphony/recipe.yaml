# Dataset 0a4d5c6be1427be7d867cc281b1914ed, from an earlier run, in format 2
version: 1
prepare:
  textures:
  - written
  - merged
  max_voices: 4
  stride_bars: 8
  half_pairs: true
  reverse_pairs: false
  max_silent_bars: 1
  likeness_measure: notes
  min_distance: 0.05
  max_equal_bar_pairs: 24
  validation_share: 0.05
  test_share: 0.1
  vocabulary_size: 1400
  bpe_trainer: auto
  seed: 0
model:
  architecture: mbart
  width: 128
  heads: 4
  feed_forward: 512
  encoder_layers: 2
  decoder_layers: 4
  dropout: 0.0
  echoes: true
  max_prompt_tokens: 512
  layers: 2
  activation: relu
  text_vocabulary_size: 3000
train:
  epochs: 10.0
  max_steps: null
  cpu_minutes: 18.0
  batch_size: 16
  accumulation: 1
  optimizer: muon
  learning_rate: 0.003
  warmup_share: 0.04
  weight_decay: 0.1
  max_gradient_norm: 1.0
  precision: auto
  max_target_tokens: 512
  short_prompt_share: 0.05
  source_balance: 0.5
  shifted_share: 0.15
  unlikelihood: 0.0
  checkpoint_steps: 1000
  max_validation_pairs: 300
  seed: 1
generate:
  search: null
  beams: 4
  temperature: 0.9
