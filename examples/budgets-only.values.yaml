# Zone budgets and nothing else. There is then no mutating webhook, and no right to resize pods.
#   helm install zonewarden charts/zonewarden ... --values examples/budgets-only.values.yaml
surge: { enabled: false }
rollouts: { enabled: false }
checkpoint: { enabled: false }
backoff: { enabled: false }

# Switch this off too if no autoscaler removes your nodes. That drops the right to patch them.
autoscalerHints: { enabled: true }
