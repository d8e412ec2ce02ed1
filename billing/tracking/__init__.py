"""Recording the calls of an SDK's client, within a budget."""
