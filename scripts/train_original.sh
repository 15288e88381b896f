#!/usr/bin/env bash
# The original recipe from tunes to a model: scripts/train_original.sh TUNES WORK [train options]
# It uses six GPUs unless GPUS says otherwise. Run it again to resume.
set -euo pipefail
tunes=${1:?usage: $0 TUNES WORK} work=${2:?usage: $0 TUNES WORK}
recipe=$(dirname "$0")/../configs/original.yaml
[[ -e $work/dataset ]] || abccont prepare "$tunes" -o "$work/dataset" --config "$recipe"
torchrun --standalone --nproc_per_node "${GPUS:-6}" -m abccont \
  train "$work/dataset" -o "$work/run" --config "$recipe" "${@:3}"
