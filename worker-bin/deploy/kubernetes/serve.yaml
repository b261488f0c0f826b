# Runs no jobs and is never scaled down. While there are no workers, it keeps the schedules, recovers jobs
# and reports the demand that starts them again. It also serves the web UI.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-serve
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/component: serve
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/component: serve
  template:
    metadata:
      labels:
        app.kubernetes.io/name: windlass
        app.kubernetes.io/component: serve
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: windlass
              app.kubernetes.io/component: serve
      containers:
        - name: serve
          image: windlass
          args: [serve]
          env:
            - name: WINDLASS_REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: windlass-redis
                  key: url
            # Without it there is no web UI, and the rest works.
            - name: WINDLASS_ADMIN_TOKEN
              valueFrom:
                secretKeyRef:
                  name: windlass-admin
                  key: token
                  optional: true
            - name: WINDLASS_LISTEN
              value: 0.0.0.0:9350
            - name: WINDLASS_LOG_FORMAT
              value: json
          ports:
            - name: http
              containerPort: 9350
          # Not /readyz, or a pod that starts while Redis is down would be killed for it.
          startupProbe:
            httpGet:
              path: /livez
              port: http
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /livez
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: windlass-serve
spec:
  selector:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/component: serve
  ports:
    - name: http
      port: 9350
      targetPort: http
