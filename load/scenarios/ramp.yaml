# Arrivals rise steadily from none to the peak, and stay there for the last fifth of the run.
sessions: 100
duration: 10m
arrivals:
  curve: [{ at: 0%, load: 0% }, { at: 80%, load: 100% }]
sessionLength: { median: 40s, p95: 3m }
callers: [{}] # one kind, with a person's habits
regions: { us-east: 50, us-west: 25, eu-west: 20, ap-south: 5 }
sources: { ios: 45, web: 35, phone: 20 }
thresholds: { onTime: 99.9%, answered: 99% }
