apiVersion: 1
providers:
  - name: Windlass
    folder: Windlass
    type: file
    options:
      path: /etc/grafana/dashboards/windlass
