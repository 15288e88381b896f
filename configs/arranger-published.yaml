# The arranger at the width, batch and epochs of Han et al. (2022), for a GPU and tens of thousands of songs:
#   abccont train songs/ --config configs/arranger-published.yaml -o runs/arranger
# Their network is a U-Net of 64, 128 and 256 channels round a 256-wide transformer of 2 layers. Ours reads notes,
# not a grid, so it has a layer for each of those 2 and for each of the U-Net's 3 levels down and 3 up.
system: arranger
model:
  width: 256
  heads: 8
  layers: 8
  denoiser_width: 128
  dropout: 0.1
train:
  epochs: 50
  batch_size: 128
  accumulation: 4  # 512 excerpts a step.
  learning_rate: 1.0e-3
  weight_decay: 0.1
