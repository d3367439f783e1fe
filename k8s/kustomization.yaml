apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stateful-set.yaml
  - services.yaml
  - disruption-budget.yaml
  - network-policy.yaml
configMapGenerator:
  - name: pgfleet
    files: [pgbouncer.ini]
    # A change reaches running pods by a push, all at once, and not by replacing them one by one.
    options: {disableNameSuffixHash: true}
images:
  - {name: pgfleet, newTag: 0.3.0}
