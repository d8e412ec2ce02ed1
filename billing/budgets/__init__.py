"""Spending limits, and the stores that keep them."""
