#!/usr/bin/env bash
# Set everything up, and continue an example tune to ABC and MIDI in runs/.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh
result=runs/quickstart.abc
[[ -e $result ]] || .venv/bin/abccont generate data/openings/jig.abc -o "$result" --midi
cat "$result"
echo "Wrote $result and ${result%.abc}.mid. Next: source .venv/bin/activate && abccont --help"
