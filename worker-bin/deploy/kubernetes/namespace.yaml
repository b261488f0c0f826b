apiVersion: v1
kind: Namespace
metadata:
  name: windlass
  labels:
    pod-security.kubernetes.io/enforce: restricted
