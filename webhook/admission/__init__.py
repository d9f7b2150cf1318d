"""The AdmissionReview, and the vocabulary that all checks share. Pure."""
