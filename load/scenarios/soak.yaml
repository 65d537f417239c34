# Steady arrivals for two hours. Most calls last minutes and a few last over an hour; some reconnect on the way.
sessions: 50
duration: 2h
arrivals: {}
sessionLength: { median: 4m, p95: 30m }
callers:
  - { weight: 90, reconnect: 0.5% }
  - { weight: 10, fallSilent: 40%, silentFor: { median: 20s, p95: 1m } }
regions: { us-east: 50, us-west: 25, eu-west: 20, ap-south: 5 }
sources: { ios: 45, web: 35, phone: 20 }
thresholds: { failed: 0.1%, onTime: 99.9%, answered: 99% }
