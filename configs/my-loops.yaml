# A loop detector whose idea of a loop is a folder of your own, with one loop in each file:
#   abccont train my-loops/ --config configs/my-loops.yaml -o runs/my-loops
system: loops
songs:
  test_share: 0
detector:
  normal: files
generator:
  enabled: false  # `loops generate --model` then samples the shipped generator, and rejects by this detector.
train_autoencoder:
  max_steps: 700
train_detector:
  max_steps: 1000
