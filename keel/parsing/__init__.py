"""Reading YAML. No other package of the core sets up a YAML parser."""
