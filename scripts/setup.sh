#!/usr/bin/env bash
# Set up abccont in .venv on Debian or Ubuntu, with training, YouTokenToMe and the programs that render.
# With --dev, also what the tests need. It is safe to run again.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(abcmidi abcm2ps fluidsynth timgm6mb-soundfont librsvg2-bin fonts-liberation g++ python3-dev python3-venv)
extra=train
if [[ ${1:-} == --dev ]]; then
  packages+=(chromium chromium-driver)
  extra=dev
fi
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

[[ -x .venv/bin/pip ]] || python3 -m venv .venv
pip=(.venv/bin/pip install --quiet --disable-pip-version-check)
has() { .venv/bin/python -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))"; }

if ! has torch; then
  torch=torch==2.13.0
  if gpus=$(nvidia-smi --query-gpu=name --format=csv,noheader 2>/dev/null); then
    # PyPI's CUDA build no longer has kernels for the V100.
    [[ $gpus == *V100* ]] && index=(--index-url https://download.pytorch.org/whl/cu126) || index=()
    "${pip[@]}" "$torch" "${index[@]}"
  else
    # A CPU build from wherever pip already looks, or from PyTorch. Failing both, whatever there is.
    "${pip[@]}" "$torch+cpu" 2>/dev/null ||
      "${pip[@]}" "$torch" --index-url https://download.pytorch.org/whl/cpu --retries 1 ||
      "${pip[@]}" "$torch"
  fi
fi
"${pip[@]}" --editable ".[$extra]"
if ! has youtokentome; then
  # Its build needs Cython but does not say so, which is why it cannot be a declared dependency.
  "${pip[@]}" Cython setuptools wheel
  "${pip[@]}" --no-build-isolation youtokentome
fi
