"""The helm preset. Flux's HelmReleases share what it knows of charts."""
