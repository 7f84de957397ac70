"""Speed through every interface, with the peers in the same run."""
