"""One module for each page, and one for the pages and parts of each plugin."""
