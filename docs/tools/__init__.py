"""The scripts that write the manual's generated pages and its pictures."""
