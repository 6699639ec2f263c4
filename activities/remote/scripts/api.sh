# shellcheck shell=sh
# Requests to this host's API server. kubectl cannot serve here: it hands other managers' fields to whoever applies an
# object, and it prints a refusal as prose.

log_in() {
  server=$(sed -n 's/^ *server: *//p' /etc/kubernetes/admin.kubeconfig)
  ca=/etc/kubernetes/ssl/ca-kubernetes-chain.crt pair=/etc/kubernetes/ssl/admin
}

# Prints curl's options for the request METHOD PATH HEADER [BODY]. A line of those has no room for a body.
describe_request() {
  count=$((count + 1))
  [ "$count" -eq 1 ] || echo next
  if [ "$1" = AWAIT ]; then
    # A watch that ends at its first event, since curl gives up when it cannot write that. It has no response.
    printf '%s\n' no-buffer 'output = "/dev/full"'
  else
    printf '%s = "%s"\n' request "$1" write-out '\n\t%{http_code}\n'
  fi
  printf '%s = "%s"\n' url "$server$2" header "$3" user-agent slipway noproxy '*' max-time 70 \
    connect-timeout 15 cacert "$ca" cert "$pair.crt" key "$pair.key"
  printf '%s\n' globoff silent
  [ -n "${4-}" ] || return 0
  printf %b "$4" >"$1.$count" || exit 1
  printf 'data-binary = "@%s"\n' "$1.$count"
}

# Sends the requests on the lines of $2 in turn, over one connection, working in directory $1. Prints the responses as
# one record, and fails if any is an error.
send_requests() (
  cd "$1" || exit 1
  count=0
  log_in
  each_record describe_request "$2" >options
  curl --disable --config options >responses </dev/null || true
  printf 'responses\t' && gzip -1 <responses | base64 -w0 && echo
  [ "$(grep -c "^${TAB}2..\$" responses)" = "$count" ]
)
