# shellcheck shell=sh
# Prints the name of each key under prefix $1 in etcd and, where its value is encrypted, the name of the key that did it.
found=$(etcd_control get --prefix --command-timeout 5m --write-out fields -- "$1" |
  grep -aoE '^("Count" : |"Key" : "[^"]*|"Value" : "k8s:enc:[a-z]+:v1:[a-z0-9]+:)')
# The count comes last, so without it the listing is not whole.
case $found in *'"Count" : ') emit_output secrets printf %s "$found" ;; *) exit 1 ;; esac
