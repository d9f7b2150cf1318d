"""The webhooks that a policy needs, and the stamp that says who may rewrite them. Pure."""
