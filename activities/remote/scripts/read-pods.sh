# shellcheck shell=sh
# Reads the warnings and the claims in namespace $1, and the pods there that kubectl's option $2 selects.
emit_output pods kube --namespace "$1" get pods "$2" --output json
emit_output events kube --namespace "$1" get events --field-selector type=Warning --output json
emit_output claims kube --namespace "$1" get persistentvolumeclaims --output json
emit_output claim-events kube --namespace "$1" get events --field-selector involvedObject.kind=PersistentVolumeClaim --output json
