"""The KeelConfigs combined, and what they make of a NodeConfig."""
