# shellcheck shell=sh
await_commit
