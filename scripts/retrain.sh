#!/usr/bin/env bash
# Fetch, prepare and train a shipped model again: scripts/retrain.sh melody|polyphony WORK
# The run ends in WORK/melody or WORK/polyphony. Run it again to resume.
set -euo pipefail
usage="usage: $0 melody|polyphony WORK"
name=${1:?$usage} work=${2:?$usage} here=$(dirname "$0")
case $name in
melody)
  fetched=(ceol-rince vwml-tunebooks nottingham)
  bundled=(music21:airdsAirs music21:oneills1850 music21:miscFolk)
  critic_pairs=20000
  ;;
polyphony)
  fetched=(freehymns open-hymnal polish-keyboard chopin openscore-lieder midi-{cc0,freedoom,freedoom-attic,openmsx})
  bundled=(music21:bach)
  critic_pairs=3500
  ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
recipe=$here/../configs/$name.yaml
python "$here/fetch_corpus.py" "$work/corpus" "${fetched[@]}"
[[ -e $work/$name-data ]] ||
  abccont prepare "${fetched[@]/#/$work/corpus/}" "${bundled[@]}" -o "$work/$name-data" --config "$recipe"
# The recipes budget CPU time, which goes furthest on one thread.
[[ -e $work/$name/model.json ]] ||
  OMP_NUM_THREADS=1 abccont train "$work/$name-data" -o "$work/$name" --config "$recipe"
[[ -e $work/$name/critic.onnx ]] ||
  python "$here/train_critic.py" "$work/$name-data" "$work/$name" --pairs $critic_pairs
