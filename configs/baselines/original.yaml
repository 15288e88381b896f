# The original contest recipe as it was, shrunk for a CPU: BPE on the ABC text, BERT-to-BERT, free beams.
# Its filters are not applied, so that it learns from the same pairs as the other systems.
# configs/original.yaml has the filters and the full size, on our tokens.
model:
  architecture: original
  text_vocabulary_size: 3000
  width: 128
  feed_forward: 512
  encoder_layers: 2
  decoder_layers: 3
train:
  cpu_minutes: 20
  optimizer: adamw
  learning_rate: 0.001
  checkpoint_steps: 500
generate:
  beams: 20
