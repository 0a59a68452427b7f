# AKS, with an autoscaled spot node pool.
#
# The label must be the node pool's own, so that the autoscaler knows it before a node exists:
#
#   az aks nodepool add --resource-group GROUP --cluster-name CLUSTER --name ci --priority Spot \
#     --eviction-policy Delete --enable-cluster-autoscaler --min-count 0 --max-count 20 \
#     --labels berth.dev/enabled=true
github:
  url: https://github.com/acme
  secretName: berth-github
pools:
  linux:
    mode: kubernetes
    maxRunners: 60
    # A spot node gets about 30 s of notice, so its jobs are lost. The App needs Actions: write.
    reruns: 1
    runner:
      template:
        spec:
          # AKS puts this taint on every spot node. The workflow pod inherits the toleration.
          tolerations:
            - { key: kubernetes.azure.com/scalesetpriority, operator: Equal, value: spot, effect: NoSchedule }
    workflow:
      resources: { requests: { cpu: 2, memory: 4Gi }, limits: { memory: 6Gi } }
    # Each job attaches one Azure Disk, and a VM's size limits how many it can have.
    # `workspace: { type: node }` uses the node's own disk, and needs privileged Pod Security.
    workspace: { storageClassName: managed-csi, size: 32Gi }
coordinator:
  nodeSelector: { kubernetes.azure.com/mode: system }
