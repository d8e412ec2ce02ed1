"""Spend, variance, what-ifs and forecasts of priced usage."""
