# A `minAvailable` would block the drain of a node whenever KEDA has left one worker. No pod is ready while
# Redis is down, and AlwaysAllow keeps that from blocking a drain too.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/component: worker
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: windlass-serve
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/component: serve
