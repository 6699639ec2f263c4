# shellcheck shell=sh
# Lists the addresses that are fit to be a node's. Prints nothing where there is no iproute2 yet.
emit_output addresses ip -oneline address show scope global
