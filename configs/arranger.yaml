# The shipped arranger, which trains on one CPU core:
#   abccont train corpus/midi-* --config configs/arranger.yaml -o runs/arranger
# docs/arranging.md lists the settings and their defaults.
system: arranger
train:
  cpu_minutes: 5
