apiVersion: v2
name: berth
description: Runs GitHub Actions jobs on Kubernetes, with room to finish
type: application
version: 0.1.0
appVersion: "0.1.0"
# Service account tokens name their node, and admission policies are stable, from 1.30.
kubeVersion: ">=1.30.0-0"
annotations:
  # Where the default images are. A release sets this to its own registry.
  berth.dev/image-prefix: ""
