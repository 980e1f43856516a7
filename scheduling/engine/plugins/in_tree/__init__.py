"""One module for each plugin, under upstream's name. The registry finds every `PLUGIN` here."""
