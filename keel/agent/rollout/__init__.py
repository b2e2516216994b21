"""The agent's side of a rollout."""
