"""The CEL that tells the API server when to call for a protect rule."""
