# Stand-ins for Karmada's CRDs, with no schemas, for the demo and the tests. Do not apply them where Karmada runs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: federatedresourcequotas.policy.karmada.io
spec:
  group: policy.karmada.io
  scope: Namespaced
  names: {plural: federatedresourcequotas, kind: FederatedResourceQuota}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Overall, type: string, jsonPath: .status.overall}
        - {name: Overall_Used, type: string, jsonPath: .status.overallUsed}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourcebindings.work.karmada.io
spec:
  group: work.karmada.io
  scope: Namespaced
  names: {plural: resourcebindings, kind: ResourceBinding}
  versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: works.work.karmada.io
spec:
  group: work.karmada.io
  scope: Namespaced
  names: {plural: works, kind: Work}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceinterpretercustomizations.config.karmada.io
spec:
  group: config.karmada.io
  scope: Cluster
  names: {plural: resourceinterpretercustomizations, kind: ResourceInterpreterCustomization}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
