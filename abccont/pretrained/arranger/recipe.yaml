# Dataset f1981b0e66fa39b1, from new weights
version: 1
system: arranger
songs:
  validation_share: 0.1
  test_share: 0.15
  seed: 0
model:
  width: 96
  heads: 3
  layers: 3
  denoiser_width: 48
  denoiser_rounds: 3
  dropout: 0.2
train:
  epochs: 10.0
  max_steps: null
  cpu_minutes: 5.0
  batch_size: 16
  accumulation: 1
  optimizer: muon
  learning_rate: 0.004
  warmup_share: 0.04
  weight_decay: 0.4
  max_gradient_norm: 1.0
  precision: auto
  max_target_tokens: 512
  short_prompt_share: 0.05
  source_balance: 0.0
  shifted_share: 0.0
  unlikelihood: 0.0
  checkpoint_steps: 1000
  max_validation_pairs: 1000
  seed: 0
