"""One module for each thing that an outsider's write can do wrong. A check only detects."""
