"""What replicas share: the policy, the CA, the registration and the findings."""
