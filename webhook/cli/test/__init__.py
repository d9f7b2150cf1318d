"""`fieldguard test`: runs the cases of a policy on a control plane of its own."""
