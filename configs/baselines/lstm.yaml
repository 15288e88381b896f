# A character-level LSTM of the ABC text. docs/baselines.md says how these settings were chosen.
model:
  architecture: lstm
  width: 256
  layers: 2
train:
  cpu_minutes: 20
  optimizer: muon
  learning_rate: 0.008
  shifted_share: 0.4
  checkpoint_steps: 500
generate:
  temperature: 0.6
