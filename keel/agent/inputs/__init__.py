"""What the agent watches: NodeConfigs, its Node, and paths that may drift."""
