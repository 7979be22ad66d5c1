# The Budget, Flavor and BudgetView CRDs. Deleting these deletes every Budget and Flavor.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../chart/files
