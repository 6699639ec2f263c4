# shellcheck shell=sh
# Prints what the objects on stdin would be once applied, leaving out any that the API server would refuse.
objects=$(kube apply --server-side --force-conflicts --field-manager slipway --dry-run=server --output json -f -)
emit objects "$(printf %s "$objects" | base64 -w0)"
