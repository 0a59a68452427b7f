# A Windows pool beside a Linux one. Opt the Windows nodes in like any other:
#
#   kubectl label node NODE berth.dev/enabled=true
#
# The coordinator runs on Linux. The chart adds a Windows agent once there is a Windows pool.
github:
  url: https://github.com/acme
  secretName: berth-github
pools:
  linux: {}
  windows:
    # The runner has no containers on Windows, so the mode stays plain.
    os: windows
    # Windows images are slow to pull and to start.
    minRunners: 1
    maxRunners: 10
    runner:
      # There is no official image. Yours needs the unpacked runner, with its externals, in `home`.
      image: registry.example.com/ci/runner-windows:ltsc2022
      home: C:\actions-runner
      resources: { requests: { cpu: 2, memory: 4Gi } }
      template:
        spec:
          # The image's Windows version must suit the node's. This is Windows Server 2022.
          nodeSelector: { node.kubernetes.io/windows-build: "10.0.20348" }
          # Only if your Windows nodes are tainted.
          tolerations:
            - { key: os, operator: Equal, value: windows, effect: NoSchedule }
