// The config that `init` writes. It works as it stands.

export const TEMPLATE = `# Understudy. Every key is in docs/config.md. Run it with: understudy serve
# In any value, \${NAME} reads the environment.

listen: 127.0.0.1:8080 # callers connect here, in place of production
admin:
  listen: 127.0.0.1:9464 # the admin API and /metrics
data: ./understudy-data # relative to this file
site: local # where this router runs
# workers: 2 # default: one for each core

routes:
  - name: voice
    path: /
    protocol: openai-realtime # what callers and production speak

    # Production, which callers hear. With no path here, the caller's path and query are kept.
    # To try this file with no backends of your own: understudy pipeline --listen 127.0.0.1:9001
    primary:
      url: ws://127.0.0.1:9001

    # Candidates, which nobody hears. To try: understudy pipeline --listen 127.0.0.1:9002
    shadows:
      - name: next
        url: ws://127.0.0.1:9002/v1/live/sessions
        protocol: openai-live # default: the route's
        # A shadow never gets the caller's credentials. Give it its own:
        # headers: { authorization: "Bearer \${CANDIDATE_KEY}" }
        # session: { model: gpt-live-1.1 } # laid over the caller's session settings
        # include: { region: [us-east, us-west] } # copy only these sessions

        percent: 100
        # Or remove percent, widen the share on evidence, and run: understudy launch start next
        # ramp:
        #   - { percent: 1, hold: 10m, sessions: 50 }
        #   - { percent: 10, hold: 30m }
        #   - { percent: 50, approval: true }
        # launch: { budgetMinutes: 10000 }
`;
