"""One file for each cause of a difference. `order` lists them as they are tried."""
