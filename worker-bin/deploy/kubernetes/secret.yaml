# Once the URL has a password, keep it out of version control: take this file out of the kustomization,
# and make a Secret of the same name in the way that you make your others.
apiVersion: v1
kind: Secret
metadata:
  name: windlass-redis
stringData:
  url: redis://redis.redis.svc:6379
