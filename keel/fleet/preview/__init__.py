"""`keel plan`: asking the agents, and summing up their answers."""
