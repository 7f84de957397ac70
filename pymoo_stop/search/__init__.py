"""Candidate generators, and the scheduler that divides a budget among them."""
