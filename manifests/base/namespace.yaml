apiVersion: v1
kind: Namespace
metadata:
  name: fedquota-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    namespace.karmada.io/skip-auto-propagation: "true"
