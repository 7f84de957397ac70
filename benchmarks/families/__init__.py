"""Families of recurring tasks, written as users write pymoo problems."""
