# Sends callers through the routers, with a way round them. To send new calls straight to the primary:
#
#   kubectl patch httproute voice --type=json -p '[
#     {"op": "replace", "path": "/spec/rules/0/backendRefs/0/weight", "value": 0},
#     {"op": "replace", "path": "/spec/rules/0/backendRefs/1/weight", "value": 100}]'
#
# `kubectl apply -f gateway.yaml` brings them back. This works because the routers pass the caller's path and
# credentials on unchanged. If the config gives `primary` headers or a path of its own, add them here too.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: voice
spec:
  parentRefs:
    - name: public # your Gateway
  hostnames: [voice.example.com]
  rules:
    - timeouts: { request: 0s } # a call is one long request
      backendRefs:
        - { name: understudy, port: 8080, weight: 100 }
        - { name: voice-primary, port: 8080, weight: 0 }
