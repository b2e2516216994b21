"""The actions of the state machine."""
