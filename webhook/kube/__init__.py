"""A client for the API server: credentials, discovery, watches and the clock. It knows nothing of the policy."""
