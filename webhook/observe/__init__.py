"""`observe` rules: they record which hand edits a program undid, and which fields programs take from each other."""
