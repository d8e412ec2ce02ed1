"""Before a request is sent: its bounds, its token count, the cheapest time and the Fast-mode ramp."""
