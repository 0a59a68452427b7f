# GKE Standard, with an autoscaled pool of Spot VMs.
#
# The label must be the node pool's own, so that the autoscaler knows it before a node exists:
#
#   gcloud container node-pools create ci --cluster CLUSTER --spot --machine-type n2-standard-8 \
#     --enable-autoscaling --min-nodes 0 --max-nodes 20 \
#     --node-labels berth.dev/enabled=true --node-taints ci=true:NoSchedule
github:
  url: https://github.com/acme
  secretName: berth-github
pools:
  linux:
    mode: kubernetes
    maxRunners: 60
    # A Spot VM gives pods about 15 s of notice, so its jobs are lost. The App needs Actions: write.
    reruns: 1
    runner:
      template:
        spec:
          nodeSelector: { cloud.google.com/gke-spot: "true" }
          # The workflow pod inherits this.
          tolerations:
            - { key: ci, operator: Equal, value: "true", effect: NoSchedule }
    workflow:
      resources: { requests: { cpu: 2, memory: 6Gi }, limits: { memory: 8Gi } }
    # GKE's ReadWriteOnce class of balanced disks.
    workspace: { storageClassName: standard-rwo, size: 20Gi }
coordinator:
  # Off the Spot VMs.
  nodeSelector: { cloud.google.com/gke-nodepool: default-pool }
