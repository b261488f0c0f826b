#!/usr/bin/env bash
# Runs the tests of the lock on each kind of server.
#
# Usage: test-servers.sh [redis7] [redis8] [valkey] [kvrocks]     The default is all of them.
set -euo pipefail
cd "$(dirname "$0")/.."

(($# > 0)) || set -- redis7 redis8 valkey kvrocks
for server in "$@"; do
    program=$(scripts/fetch-server.sh "$server")
    # The tests fail unless this is the best mode that the server has, so that no path goes untested.
    case $server in
    redis7) mode=lua options=() ;;
    redis8) mode=delex options=() ;;
    valkey) mode=delifeq options=() ;;
    # It has no maxmemory and no ACLs.
    kvrocks) mode=cad options=(--skip managed::) ;;
    esac
    echo "Testing the lock mode $mode on: $("$program" --version)" >&2
    # With --workspace, this reuses what `make test` built.
    TEST_REDIS_SERVER=$program TEST_LOCK_MODE=$mode \
        "${CARGO:-cargo}" test --workspace --locked --test locks -- ${options[@]+"${options[@]}"}
done
