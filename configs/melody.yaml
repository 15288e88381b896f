prepare:
  half_pairs: true
  reverse_pairs: true
  test_share: 0.12
