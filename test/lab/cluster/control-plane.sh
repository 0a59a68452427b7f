# etcd, API server, controller manager, scheduler, DNS and the volume provisioner.

kube() { on_network kubectl --request-timeout 5s "$@"; }

start_etcd() {
  local client=http://127.0.0.1:$ETCD_PORT peer=http://127.0.0.1:$ETCD_PEER_PORT
  spawn_on_network etcd etcd --data-dir "$LAB/etcd" --unsafe-no-fsync --logger zap --log-level warn \
    --heartbeat-interval 10 --election-timeout 100 --listen-client-urls "$client" --advertise-client-urls "$client" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer"
}

start_apiserver() {
  local pki=$LAB/pki reconciler=lease
  if is_running apiserver; then return; fi
  # A loopback address cannot be the endpoint of the `kubernetes` Service.
  ((NODES)) || reconciler=none
  spawn_on_network apiserver kube-apiserver --etcd-servers "http://127.0.0.1:$ETCD_PORT" \
    --bind-address "$API_HOST" --advertise-address "$API_HOST" --secure-port "$API_PORT" \
    --endpoint-reconciler-type "$reconciler" --service-cluster-ip-range 10.96.0.0/16 \
    --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" --client-ca-file "$pki/ca.crt" \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
    --kubelet-preferred-address-types InternalIP --authorization-mode Node,RBAC \
    --enable-admission-plugins NodeRestriction --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$pki/tokens.key" --service-account-signing-key-file "$pki/tokens.key" \
    --feature-gates "$FEATURE_GATES" $APISERVER_FLAGS
}

await_apiserver() { await_daemon apiserver kube get --raw /readyz; }

start_controllers() {
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000
    --feature-gates "$FEATURE_GATES")
  spawn_on_network controller-manager kube-controller-manager "${common[@]}" --root-ca-file "$LAB/pki/ca.crt" \
    --service-account-private-key-file "$LAB/pki/tokens.key" --flex-volume-plugin-dir "$LAB/flex" $CONTROLLER_FLAGS
  spawn_on_network scheduler kube-scheduler "${common[@]}"
  spawn_on_network provisioner node "$HERE/provisioner.ts" "$LAB/volumes"
}

# lab.ghe.com is a name for the GitHub stand-in, since some actions refuse any host that is not GitHub's. Other names
# outside the cluster get a prompt "no such host", so that an image pull fails at once.
start_dns() {
  cat >"$LAB/Corefile" <<CONF
cluster.local {
  bind $GATEWAY
  errors
  kubernetes {
    kubeconfig "$KUBECONFIG" lab
    pods insecure
  }
}
lab.test lab.ghe.com {
  bind $GATEWAY
  hosts /dev/null {
    $GATEWAY lab.test lab.ghe.com api.lab.ghe.com
    $PRIVATE_REGISTRY private.lab.test
  }
}
. {
  bind $GATEWAY
  template ANY ANY {
    rcode NXDOMAIN
  }
}
CONF
  spawn_on_network dns coredns -conf "$LAB/Corefile"
}

start_control_plane() {
  start_etcd
  start_apiserver
  await_apiserver
  start_controllers
  if ((NODES)); then start_dns; start_registries; fi
}

await_control_plane() {
  await_daemon controller-manager kube get serviceaccount/default configmap/kube-root-ca.crt
  await_daemon provisioner kube get storageclass lab
  await_daemon scheduler true
  if ((NODES)); then await_registries; fi
  if ((NODES)); then await_daemon dns on_network busybox nslookup -type=a kubernetes.default.svc.cluster.local "$GATEWAY"; fi
}
