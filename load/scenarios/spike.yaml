# A quiet service gets ten times its arrivals at once, and then has time to recover.
sessions: 200
duration: 5m
arrivals:
  curve:
    - { at: 30%, load: 10% }
    - { at: 30%, load: 100% }
    - { at: 55%, load: 100% }
    - { at: 55%, load: 10% }
sessionLength: { median: 20s, p95: 1m }
callers: [{}] # one kind, with a person's habits
regions: { us-east: 50, us-west: 25, eu-west: 20, ap-south: 5 }
sources: { ios: 45, web: 35, phone: 20 }
thresholds: { failed: 1%, onTime: 99.5%, setup: { p95: 2s } }
