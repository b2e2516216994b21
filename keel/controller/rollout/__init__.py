"""Deciding which nodes may change, and admitting them.

One admission has five steps:
- The agent shows a random ticket as rollout.requested in its entry.
- The controller takes a slot in the NodeRollout, by compare-and-swap.
- It copies the ticket to the node's NodeAdmission. With a disruption, the slot is `withheld` until the node is drained,
  and a stall, a suspension or an edit before then frees it.
- The agent answers with rollout.used once its run has ended, or with rollout.returned.
- The controller frees the slot, and then removes the ticket.

A new leader resumes from the NodeRollout, and resumes a soak by the API server's clock. No slot is freed by a timeout,
or because an entry lacks a field, so a lagging cache can only delay a rollout.

Some retries take no slot: those that cannot touch the host, an open rollback, those of a change that has succeeded on
the node, and a new node's of the completed revision. An agent from before retries took a slot takes one only for the
soak. An agent that does not ask for maintenance is never admitted for a config with a disruption.
"""
