"""The controller: sums up what the nodes report, and runs rollouts, finalizers and the start-up taint."""
