# The loop model at the size of Han and others (2022), who had 750,000 loops from the Lakh MIDI dataset:
#   abccont train lakh/ --config configs/loops-published.yaml -o runs/loops-published
# It wants a GPU, and holds every groove in memory, at 7 kB each and a few times that while it is cut.
# It has been run for a few steps only. The prior's epochs and both batch sizes of the generator are our guesses.
system: loops
detector:
  outlier_weight: 0
generator:
  stride_bars: 1
  loops_only: true
  varied_share: 0
  channels: 128
  kernel: 3
  codes_a_beat: 1  # 32 codes of 16 numbers for a loop.
  codebook: 512
  code_width: 16
  embedding: 128
  width: 512
  layers: 4
  dropout: 0
  echoes: false
  temperature: 0.7
  top_k: 30
train_autoencoder: &detector
  epochs: 1000
  batch_size: 64
  learning_rate: 1.0e-3
train_detector: *detector
train_vqvae: &generator
  epochs: 500
  batch_size: 512
  optimizer: adamw
  learning_rate: 1.0e-3
  checkpoint_steps: 1500
train_prior: *generator
