apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# The query in scaled-object.yaml names it too.
namespace: windlass

images:
  - name: windlass
    newName: registry.example.com/windlass
    newTag: 0.1.0

resources:
  - namespace.yaml
  - secret.yaml
  - worker.yaml
  - serve.yaml
  - disruption-budgets.yaml
  # Needs the Prometheus Operator.
  - pod-monitor.yaml
  # Needs KEDA. Without it, give the workers `replicas`.
  - scaled-object.yaml
