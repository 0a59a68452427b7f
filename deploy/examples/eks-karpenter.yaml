# EKS with Karpenter, scaling from zero onto spot nodes.
#
# Karpenter adds a node for a waiting job only if the NodePool's template opts that node in:
#
#   spec:
#     template:
#       metadata:
#         labels: { berth.dev/enabled: "true" }
#       spec:
#         taints: [{ key: ci, value: "true", effect: NoSchedule }]
#         requirements:
#           - { key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand] }
#           - { key: kubernetes.io/arch, operator: In, values: [amd64, arm64] }
#
# Run Karpenter with an interruption queue, or nodes get no spot notice. Never give a pool a blanket toleration:
# Karpenter does not wait for pods that tolerate karpenter.sh/disrupted.
github:
  url: https://github.com/acme
  secretName: berth-github
pools:
  linux:
    mode: dind
    arch: amd64
    maxRunners: 100
    # Runs a job again that was lost with its spot node. The App needs Actions: write.
    reruns: 1
    # In office hours, scouts hold room for four jobs, so that they need not wait for a node.
    schedules:
      - { cron: "* 8-17 * * 1-5", timeZone: America/New_York, spareRoom: 4 }
    runner:
      resources: { requests: { cpu: 1, memory: 2Gi } }
      template:
        spec:
          tolerations: &ci
            - { key: ci, operator: Equal, value: "true", effect: NoSchedule }
    dind:
      resources: { requests: { cpu: 1, memory: 4Gi } }
  containers-arm:
    mode: kubernetes
    arch: arm64
    maxRunners: 50
    runner:
      template:
        spec:
          tolerations: *ci
          # For jobs that must not be interrupted.
          nodeSelector: { karpenter.sh/capacity-type: on-demand }
    workflow:
      resources: { requests: { cpu: 2, memory: 4Gi }, limits: { memory: 6Gi } }
    # A class that you make for the EBS CSI driver, with volumeBindingMode: WaitForFirstConsumer.
    workspace: { storageClassName: gp3, size: 20Gi }
