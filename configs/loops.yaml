# The shipped loop model, which trains on one CPU core:
#   abccont train corpus/midi-* --config configs/loops.yaml -o runs/loops
# It is the defaults of abccont/loops/recipe.py. docs/loops.md lists the settings.
system: loops
