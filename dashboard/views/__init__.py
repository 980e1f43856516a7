"""One module for each page. A page and its fragments share an address, and htmx's headers choose between them."""
