# For manifests/crds, since kustomize reads a file only from the directory of a kustomization.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
