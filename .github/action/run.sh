#!/usr/bin/env bash
# The action's second half.
set -euo pipefail

home="$RUNNER_TEMP/compatkit"
export COMPATKIT_CACHE="$home/cache" UV_CACHE_DIR="${UV_CACHE_DIR:-$home/uv}"

# Ubuntu 24.04 denies the namespaces that containment needs. Only a throwaway machine is changed.
if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ "$RUNNER_OS" = Linux ]; then
  sudo sysctl --quiet --ignore kernel.apparmor_restrict_unprivileged_userns=0
fi

command=()
# By its path: on Windows, the bare name finds WSL's bash first.
[ -n "$COMMAND" ] && command=(-- "$BASH" -eo pipefail -c "$COMMAND")
case "$MODE" in
  run) "$COMPATKIT" run --env "$home/env" ${command[@]+"${command[@]}"} ;;
  smoke)
    status=0
    "$COMPATKIT" smoke --env "$home/env" --log "$home/smoke.log" "--timeout=$TIMEOUT" ${command[@]+"${command[@]}"} || status=$?
    # Prefixed, so that the runner takes no line of the program's output for a workflow command.
    [ -f "$home/smoke.log" ] && tail -n 200 "$home/smoke.log" | sed 's/^/| /'
    exit "$status"
    ;;
  *)
    echo "error: mode is smoke or run." >&2
    exit 2
    ;;
esac
