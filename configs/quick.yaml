# A first model from a thousand or two tunes, in a few minutes on a CPU.
prepare:
  half_pairs: true
  reverse_pairs: true
train:
  max_steps: 800
  checkpoint_steps: 200
