# Fine-tuning on a contest's pieces, which come from MIDI as one voice of chords. Use it with --from polyphony.
prepare:
  max_equal_bar_pairs: 24
  vocabulary_size: 1400
model:
  dropout: 0
train:
  epochs: 1
  batch_size: 16
  learning_rate: 0.002
  checkpoint_steps: 1000
  max_validation_pairs: 300
generate:
  beams: 4
  temperature: 0.9
