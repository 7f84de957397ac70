"""The knowledge base as a method sees it: runs that are aligned with the variables of the target task."""
