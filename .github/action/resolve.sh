#!/usr/bin/env bash
# The action's first half. Inputs arrive as variables, so that none of them is ever read as shell code.
set -euo pipefail

home="$RUNNER_TEMP/compatkit"
scripts="$home/tool/bin"
[ "$RUNNER_OS" = Windows ] && scripts="$home/tool/Scripts"
if [ ! -d "$scripts" ]; then
  "$PYTHON" -m venv "$home/tool"
  "$scripts/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
fi

selectors=(--fresh "--stack=$STACK")
while IFS= read -r requirement; do
  [[ "$requirement" =~ [^[:space:]] ]] && selectors+=("--with=$requirement")
done <<<"$REQUIREMENTS"
"$scripts/compatkit" resolve "${selectors[@]}"

digest=$("$scripts/python" -c '
import hashlib, pathlib
print(hashlib.sha256(b"".join(map(pathlib.Path.read_bytes, sorted(pathlib.Path().glob("compatkit.*.lock"))))).hexdigest())')
{
  echo "compatkit=$scripts/compatkit"
  echo "digest=$digest"
} >>"$GITHUB_OUTPUT"
