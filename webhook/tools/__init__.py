"""One module for each tool whose preset needs more than data. Pure."""
