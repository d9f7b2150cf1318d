"""Operators: what each undoes, and where a change to one of their children belongs."""
