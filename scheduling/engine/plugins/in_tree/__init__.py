"""One module for each plugin, under upstream's name. The registry finds every subclass of Plugin here."""
