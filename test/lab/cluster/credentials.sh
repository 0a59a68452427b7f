# The cluster's CA, and a certificate and kubeconfig for each party.

new_certificate() { # NAME SUBJECT OPTION...
  local name=$1 subject=$2 output
  shift 2
  output=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj "$subject" \
    -keyout "$LAB/pki/$name.key" -out "$LAB/pki/$name.crt" "$@" 2>&1) || die "openssl: $output"
}

issue() { new_certificate "$@" -CA "$LAB/pki/ca.crt" -CAkey "$LAB/pki/ca.key" -addext basicConstraints=CA:FALSE; }

kubeconfig() { # NAME SUBJECT
  issue "$1" "$2"
  cat <<CONF
{"apiVersion": "v1", "kind": "Config", "current-context": "lab",
 "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "$1"}}],
 "clusters": [{"name": "lab", "cluster": {"server": "https://$API_HOST:$API_PORT",
   "certificate-authority-data": "$(base64 -w0 "$LAB/pki/ca.crt")"}}],
 "users": [{"name": "$1", "user": {
   "client-certificate-data": "$(base64 -w0 "$LAB/pki/$1.crt")",
   "client-key-data": "$(base64 -w0 "$LAB/pki/$1.key")"}}]}
CONF
}

make_credentials() {
  local names=DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local
  mkdir "$LAB/pki"
  new_certificate ca /CN=lab
  issue apiserver /CN=apiserver -addext "subjectAltName=IP:$API_HOST,IP:10.96.0.1,$names"
  openssl genrsa -out "$LAB/pki/tokens.key" 2048
  (umask 077 && kubeconfig admin /O=system:masters/CN=admin >"$KUBECONFIG")
}
