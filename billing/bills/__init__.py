"""Invoices and usage exports, read into `BillLine`s. `formats` lists one file for each vendor."""
