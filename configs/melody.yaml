# The shipped melody model. docs/models.md has its data and commands.
prepare:
  half_pairs: true
  reverse_pairs: true
  test_share: 0.12  # Enough to measure on 500 tunes.
model:
  decoder_layers: 4
train:
  cpu_minutes: 20
  shifted_share: 0.6  # Without it, a corpus this small is learned by heart.
  checkpoint_steps: 1000
generate:
  beams: 16  # For the critic to choose among.
