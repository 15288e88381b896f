# A character-level plain RNN of the ABC text. docs/baselines.md says how these settings were chosen.
model:
  architecture: rnn
  width: 384
  layers: 2
  activation: tanh
train:
  cpu_minutes: 20
  optimizer: muon
  learning_rate: 0.008
  shifted_share: 0.4
  checkpoint_steps: 500
generate:
  temperature: 0.6
