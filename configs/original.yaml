# The original contest recipe (Mamaev, "Generating music with AI"), on our tokens: BERT-base to BERT-base from
# random weights, 6 V100s for about 6 days. Launch it with scripts/train_original.sh.
prepare:
  max_silent_bars: 0
  likeness_measure: text
  min_distance: 0.45  # Made for piano music from MIDI. It removes nearly all folk tunes.
  max_equal_bar_pairs: 4
  vocabulary_size: 3000
model:
  architecture: bert2bert
  width: 768
  heads: 12
  feed_forward: 3072
  encoder_layers: 12
  decoder_layers: 12
  echoes: false
train:
  epochs: 300
  batch_size: 15  # On each GPU.
  accumulation: 20
  optimizer: adamw
  learning_rate: 5.0e-5  # Trainer's default. A deep BERT diverges at ours.
  weight_decay: 0
  short_prompt_share: 0
generate:
  search: plain
  beams: 20
