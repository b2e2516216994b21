"""The rules of maintenance that the controller acts on and the commands explain. They do no I/O."""
