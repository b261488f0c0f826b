apiVersion: apps/v1
kind: Deployment
metadata:
  name: windlass-worker
  labels:
    app.kubernetes.io/name: windlass
    app.kubernetes.io/component: worker
spec:
  # No `replicas`: KEDA sets them, and each apply would set them back.
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: windlass
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: windlass
        app.kubernetes.io/component: worker
    spec:
      # The worker is gone within WINDLASS_GRACE plus 3 s. Raise the two together.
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
              app.kubernetes.io/component: worker
      containers:
        - name: worker
          image: windlass
          args: [work]
          env:
            - name: WINDLASS_REDIS_URL
              valueFrom:
                secretKeyRef:
                  name: windlass-redis
                  key: url
            - name: WINDLASS_GRACE
              value: 25s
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
              cpu: 250m
              memory: 128Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            # The example jobs write their mail and reports here.
            - name: files
              mountPath: /var/lib/windlass
      volumes:
        - name: tmp
          emptyDir: {}
        - name: files
          emptyDir: {}
