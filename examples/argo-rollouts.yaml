# Gates an Argo Rollouts canary (v1.8 or later) on a launch. The first template starts the launch, so that the second
# never reads the result of an earlier one. In the Rollout, before any caller is sent to the new version:
#
#   steps:
#     - setCanaryScale: { replicas: 2 } # the shadow's URL points at the canary Service
#     - analysis: { templates: [{ templateName: understudy-start }] }
#     - analysis: { templates: [{ templateName: understudy-verdict }] }
#     - setWeight: 10
#
# The router needs `admin: { listen: "0.0.0.0:9464" }`, and the Secret holds its admin.token.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: understudy-start
spec:
  args:
    - { name: admin, value: "http://understudy:9464" }
    - { name: shadow, value: next }
    - { name: token, valueFrom: { secretKeyRef: { name: understudy, key: token } } }
  metrics:
    - name: start
      provider:
        web:
          method: POST
          url: "{{ args.admin }}/api/shadows/{{ args.shadow }}/start"
          headers:
            - { key: Authorization, value: "Bearer {{ args.token }}" }
            - { key: X-Understudy-Actor, value: argo-rollouts }
          body: '{ "reason": "canary" }'
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: understudy-verdict
spec:
  args:
    - { name: admin, value: "http://understudy:9464" }
    - { name: shadow, value: next }
    - { name: token, valueFrom: { secretKeyRef: { name: understudy, key: token } } }
  metrics:
    # One pass or one fail ends the analysis. Twelve hours of `undecided` leave it inconclusive, which pauses the
    # rollout. Keep consecutiveSuccessLimit: without it, reaching the count would be a success.
    - name: verdict
      interval: 1m
      count: 720
      inconclusiveLimit: 720
      consecutiveSuccessLimit: 1
      failureLimit: 0
      successCondition: result == "pass"
      failureCondition: result == "fail"
      provider:
        web:
          url: "{{ args.admin }}/api/shadows/{{ args.shadow }}/verdict"
          headers:
            - { key: Authorization, value: "Bearer {{ args.token }}" }
          jsonPath: "{$.result}"
