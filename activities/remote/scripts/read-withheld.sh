# shellcheck shell=sh
# Reads the foreign text that failures have left on this host.
emit_files "$RUN"/withheld/*
