"""One file for each API, tracer or export, which turns its records into `Usage`."""
