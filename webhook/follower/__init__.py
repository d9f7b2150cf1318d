"""The follower: it carries a parent's changes down to its children, and heals what an outage dropped."""
