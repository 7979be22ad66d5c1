# The CRDs are in ../crds, so that deleting this leaves the Budgets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - fedquota.yaml
