#!/usr/bin/env bash
# Print the path of a Python with real TensorFlow, first installing it if need be.
#
#   python.sh tf2    TensorFlow 2.22, Keras, JAX and XProf, unless STEPSCOPE_TF2_PYTHON names one
#   python.sh tf1    TensorFlow 1.15 on Python 3.7, unless STEPSCOPE_TF1_PYTHON names one
#
# The environments take gigabytes, so all checkouts share them, keyed by their requirements.
set -euo pipefail

case "${1:-}" in
  tf1) given=${STEPSCOPE_TF1_PYTHON:-} ;;
  tf2) given=${STEPSCOPE_TF2_PYTHON:-} ;;
  *) echo "usage: $0 tf1|tf2" >&2; exit 2 ;;
esac
if [ -n "$given" ]; then
  echo "$given"
  exit
fi

python=${PYTHON:-python3}
requirements=$(dirname "$0")/$1.txt
key=$({ cat "$requirements"; "$python" --version; } | cksum | cut -d' ' -f1)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/stepscope/$1-$key

if ! { [ -e "$folder/.complete" ] && [ -x "$folder/bin/python" ]; }; then
  echo "Installing $1 into $folder" >&2
  rm -rf "$folder"
  if [ "$1" = tf2 ]; then
    "$python" -m venv "$folder"
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$folder" --channel conda-forge python=3.7 pip >&2
  else
    echo "TensorFlow 1.15 needs Python 3.7: install micromamba, or set STEPSCOPE_TF1_PYTHON" >&2
    exit 1
  fi
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements" >&2
  touch "$folder/.complete"
fi
echo "$folder/bin/python"
