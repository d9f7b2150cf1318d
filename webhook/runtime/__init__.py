"""What the server and the follower share as long-running processes."""
