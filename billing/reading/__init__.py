"""Opening files, and one parser each for times, numbers and headings."""
