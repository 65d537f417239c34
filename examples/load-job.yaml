# One scenario split over four machines. Each pod plays its part, and leaves its result on a shared volume.
#
#   kubectl create configmap load-scenario --from-file=scenario.yaml
#   kubectl apply -f load-job.yaml
#   kubectl wait --for=condition=complete job/load --timeout=1h
#
# Then, wherever the volume is mounted, from its top folder:
#
#   understudy report --run release-1 --gate --junit load.xml
apiVersion: batch/v1
kind: Job
metadata:
  name: load
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  # A shard that ran again would not run beside the others.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: load
          image: registry.example.com/understudy:0.1.0 # your own build, with `understudy` on its PATH
          workingDir: /results
          # A shard that is failed or void has still reported. The merged report gives the verdict.
          command:
            - sh
            - -c
            - >-
              understudy load run /scenario/scenario.yaml --id release-1 --no-store
              --shard $((JOB_COMPLETION_INDEX + 1))/4 --workers 2;
              case $? in 0|1|3) exit 0;; *) exit 1;; esac
          envFrom:
            - secretRef: { name: load-secrets, optional: true }
          resources:
            # A CPU limit would pause the generator in mid-frame.
            requests: { cpu: "2", memory: 1Gi }
          volumeMounts:
            - { name: scenario, mountPath: /scenario }
            - { name: results, mountPath: /results }
      volumes:
        - name: scenario
          configMap: { name: load-scenario }
        - name: results
          persistentVolumeClaim: { claimName: load-results } # ReadWriteMany
