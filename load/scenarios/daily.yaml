# A day from midnight to midnight, with a morning and an evening peak, in an hour. --duration 24h plays it in full.
sessions: 100
duration: 1h
arrivals:
  curve:
    - { at: 0%, load: 15% }
    - { at: 17%, load: 5% }
    - { at: 29%, load: 25% }
    - { at: 42%, load: 90% }
    - { at: 54%, load: 70% }
    - { at: 75%, load: 100% }
    - { at: 88%, load: 50% }
    - { at: 100%, load: 15% }
sessionLength: { median: 1m, p95: 5m }
callers:
  - weight: 80
  - { weight: 15, bargeIn: 50%, gap: { median: 350ms, p95: 700ms } } # in a hurry
  - { weight: 5, fallSilent: 30%, mute: 20% } # busy with something else
regions: { us-east: 45, us-west: 20, eu-west: 20, ap-south: 5, mobile: 10 }
networks:
  mobile: { like: us-west, jitter: 8ms, loss: 0.1%, stalls: { every: 10m, for: 1s }, driftPpm: 80 }
sources: { ios: 45, web: 35, phone: 20 }
thresholds: { failed: 0.1%, onTime: 99%, answered: 99% }
