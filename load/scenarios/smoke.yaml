# A few short calls in good order: does the target work at all?
sessions: 3
duration: 20s
turns: 2
thresholds: { onTime: 99%, answered: 100% }
