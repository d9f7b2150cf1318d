"""The flux preset: Kustomizations and HelmReleases."""
