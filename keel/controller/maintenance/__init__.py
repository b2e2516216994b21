"""Takes nodes out of service, and brings them back.

Only the controller writes the ClusterMaintenance `cluster`, which has the open visits and the nodes that are passed
over. A NodeAdmission has the controller's stage in spec.visit, and the agent's in status.visit. Both sides store a
stage before they act, so either may be killed at any time. Rebuilding a deleted ClusterMaintenance loses who is passed
over, what was waived, and which DaemonSet pods to wait for.

Nodes that a change may have broken go first, then canaries, the rest, and retries. In each group, one with
maintenance-now is first, and those that were passed over and the leader's own node are last.

A node is passed over for 5 minutes, doubling to an hour, if it does not answer its offer or is blocked before the
cordon. After a drain that times out or is uncordoned, that is an hour, doubling to a day. A control-plane node's drain
is given up if a peer goes down. If a change leaves a node NotReady, a corrected config ends the visit, and that node
goes first.
"""
