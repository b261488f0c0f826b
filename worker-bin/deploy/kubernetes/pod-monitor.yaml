# The Operator labels every series with the pod's `namespace`, which the dashboards and the alerts go by.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: windlass
  # Add the labels that the `podMonitorSelector` of your Prometheus asks for.
  labels:
    app.kubernetes.io/name: windlass
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
