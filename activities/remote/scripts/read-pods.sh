# shellcheck shell=sh
# Reads the warnings in namespace $1, and the pods there that kubectl's option $2 selects.
emit_output pods kube --namespace "$1" get pods "$2" --output json
emit_output events kube --namespace "$1" get events --field-selector type=Warning --output json
