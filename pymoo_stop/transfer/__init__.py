"""The contract between methods and hosts: strategies, the injection loop and the transfer log."""
