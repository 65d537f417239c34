# Half of the callers lose their connections at once, and later all of them. They dial again and ask to resume.
sessions: 100
duration: 3m
rampUp: 20s
outages: [{ at: 33%, share: 50% }, { at: 66%, share: 100% }]
callers:
  - { reconnect: 2%, reconnectAfter: { median: 500ms, p95: 2s }, leave: { clean: 1 } }
regions: { us-east: 50, us-west: 25, eu-west: 20, ap-south: 5 }
sources: { ios: 45, web: 35, phone: 20 }
thresholds: { onTime: 99.5%, setup: { p99: 3s } }
