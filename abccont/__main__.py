"""`python -m abccont`, which is also how `torchrun -m` starts training."""

from abccont.cli import main

main()
