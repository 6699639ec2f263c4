# shellcheck shell=sh
for path in /etc/kubernetes/ssl/*.crt; do
  case $path in *-chain.crt) ;; *) emit_file "$path" ;; esac
done
