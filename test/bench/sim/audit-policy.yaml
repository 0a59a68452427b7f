# Every write by a service account. The lab's kubelets, scheduler and controller manager use certificates, so these
# are the writes of the system under test.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
    verbs: [create, update, patch, delete, deletecollection]
