"""Piano rolls: the notes of a piece with their own timing and instruments, and the files that hold them."""
