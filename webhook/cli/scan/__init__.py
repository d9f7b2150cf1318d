"""`fieldguard scan`: what the policy covers, and where the holes are, from the objects' metadata."""
