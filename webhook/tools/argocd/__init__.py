"""The argocd preset: Applications, and the three ways in which they sync."""
