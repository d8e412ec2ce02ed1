"""What each customer owes."""
