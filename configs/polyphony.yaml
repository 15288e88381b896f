# The shipped polyphony model. docs/models.md has its data and commands.
prepare:
  textures: [written, merged]  # Each piece both in its voices and as one voice of chords.
  max_voices: 4
  half_pairs: true
  # Accompaniments repeat themselves more than tunes do.
  min_distance: 0.05
  max_equal_bar_pairs: 24
  test_share: 0.1
  vocabulary_size: 1400
model:
  decoder_layers: 4
  dropout: 0  # It sees most pairs only once or twice.
train:
  cpu_minutes: 54
  batch_size: 16
  source_balance: 0.5  # Piano music would otherwise be nine tenths of the notes.
  shifted_share: 0.15
  checkpoint_steps: 1000
  max_validation_pairs: 300
generate:
  beams: 4  # Eight take twice as long, and were barely harder to detect.
  temperature: 0.9
